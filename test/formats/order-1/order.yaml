topic: |
  {"topic":"t","partition":1,"offset":0,"ts":1767225601000,"key":"{\"id\":1}","payload":"{\"before\":null,\"after\":{\"id\":1,\"v\":\"a\"},\"source\":{\"connector\":\"postgresql\",\"name\":\"shop\",\"db\":\"shop\",\"schema\":\"public\",\"table\":\"t_1\",\"ts_ms\":1767225601000,\"lsn\":100,\"sequence\":\"[\\\"50\\\",\\\"100\\\"]\"},\"op\":\"u\",\"ts_ms\":1767225601000}"}
  {"topic":"t","partition":0,"offset":0,"ts":1767225602000,"key":"{\"id\":2}","payload":"{\"before\":null,\"after\":{\"id\":2,\"v\":\"b\"},\"source\":{\"connector\":\"postgresql\",\"name\":\"shop\",\"db\":\"shop\",\"schema\":\"public\",\"table\":\"t_2\",\"ts_ms\":1767225602000,\"lsn\":200,\"sequence\":\"[\\\"150\\\",\\\"200\\\"]\"},\"op\":\"u\",\"ts_ms\":1767225602000}"}
  {"topic":"t","partition":1,"offset":1,"ts":1767225603000,"key":"{\"id\":1}","payload":"{\"before\":null,\"after\":{\"id\":1,\"v\":\"c\"},\"source\":{\"connector\":\"postgresql\",\"name\":\"shop\",\"db\":\"shop\",\"schema\":\"public\",\"table\":\"t_1\",\"ts_ms\":1767225603000,\"lsn\":300,\"sequence\":\"[\\\"250\\\",\\\"300\\\"]\"},\"op\":\"u\",\"ts_ms\":1767225603000}"}
  {"topic":"t","partition":0,"offset":1,"ts":1767225660000,"key":"{\"id\":2}","payload":"{\"before\":null,\"after\":{\"id\":2,\"v\":\"b\"},\"source\":{\"connector\":\"postgresql\",\"name\":\"shop\",\"db\":\"shop\",\"schema\":\"public\",\"table\":\"t_2\",\"ts_ms\":1767225602000,\"lsn\":200,\"sequence\":\"[\\\"150\\\",\\\"200\\\"]\"},\"op\":\"u\",\"ts_ms\":1767225660000}"}
warehouse: |
  CREATE SCHEMA dbo;
  CREATE SCHEMA onelake_sync;
  CREATE TABLE dbo.t(id BIGINT, v VARCHAR, _source_table VARCHAR, _valid_from TIMESTAMP, _valid_to TIMESTAMP, _partition INTEGER, _offset BIGINT, _source_ts TIMESTAMP, _rescued VARCHAR, _loaded_at TIMESTAMP);
  INSERT INTO dbo.t VALUES
    ('1', 'a', NULL, '2026-01-01 00:00:01', '2026-01-01 00:00:03', '1', '0', '2026-01-01 00:00:01', NULL, '2026-05-01 12:00:00.792'),
    ('1', 'c', NULL, '2026-01-01 00:00:03', NULL, '1', '1', '2026-01-01 00:00:03', NULL, '2026-05-01 12:00:00.792'),
    ('2', 'b', 'shop.public.t_2', '2026-01-01 00:00:02', NULL, '0', '0', '2026-01-01 00:00:02', NULL, '2026-05-01 12:00:00.792');
  CREATE TABLE onelake_sync.checkpoint_dbo_t_31330a99("version" BIGINT, loaded_at TIMESTAMP, progress VARCHAR);
  INSERT INTO onelake_sync.checkpoint_dbo_t_31330a99 VALUES
    ('1', '2026-05-01 12:00:00.792', '{"format":1,"owner":{"connector":"shop","input":"t","mode":"history","key":["id"]},"positions":{"0":{"at":"2","last":{"offset":1,"timestampMs":1767225660000,"hash":"9e7e65459536ddf2"},"note":{"envelopes":true,"order":{"format":1,"serial":1,"tables":{"first":"shop.public.t_1","alike":["shop.public.t_2"],"hasOthers":true},"repeats":[["shop",{"head":{"position":[250,300,0,0,0],"timeMicros":1767225603000000,"sentMs":1767225603000,"timestampMs":1767225603000,"run":0,"firstMark":427727188,"lastMark":427727188},"paused":{"position":[150,200,0,0,0],"timeMicros":0,"sentMs":1767225602000,"timestampMs":0,"run":0,"firstMark":0,"lastMark":0},"trailing":{"position":[150,200,0,0,0],"timeMicros":0,"sentMs":0,"timestampMs":1767225660000,"run":0,"firstMark":0,"lastMark":0},"partitions":{"0":[-698906873,150,200,0,0,0],"1":[427727188,250,300,0,0,0]},"isRetracing":true,"earliestMicros":1767225601000000,"leastLagMs":0,"sendingMs":[0,58000]}]]}},"load":"20260501120000_66296b18d5fc6460"},"1":{"at":"2","last":{"offset":1,"timestampMs":1767225603000,"hash":"037c92147085a07c"},"note":{"envelopes":true},"load":"20260501120000_66296b18d5fc6460"}},"ledger":{"completeThroughMicros":1767225603000000}}');
  CREATE TABLE onelake_sync.table_marks("name" VARCHAR, "input" VARCHAR, loaded_at TIMESTAMP, complete_through TIMESTAMP, is_gone INTEGER);
  INSERT INTO onelake_sync.table_marks VALUES
    ('dbo.t', 't', '2026-05-01 12:00:00.792', '2026-01-01 00:00:03', '0');
lake: {}
external: {}
