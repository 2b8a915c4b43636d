topic: |
  {"topic":"t","partition":0,"offset":0,"ts":1767225601000,"key":"{\"id\":2}","payload":"{\"before\":null,\"after\":{\"id\":2,\"v\":\"former\"},\"source\":{\"connector\":\"postgresql\",\"name\":\"shop\",\"db\":\"shop\",\"schema\":\"public\",\"table\":\"t\",\"ts_ms\":1767225601000,\"lsn\":900,\"sequence\":\"[\\\"850\\\",\\\"900\\\"]\"},\"op\":\"c\",\"ts_ms\":1767225601000}"}
  {"topic":"t","partition":0,"offset":1,"ts":1767225603000,"key":"{\"id\":1}","payload":"{\"before\":null,\"after\":{\"id\":1,\"v\":\"new\"},\"source\":{\"connector\":\"postgresql\",\"name\":\"shop\",\"db\":\"shop\",\"schema\":\"public\",\"table\":\"t\",\"ts_ms\":1767225603000,\"lsn\":300,\"sequence\":\"[\\\"250\\\",\\\"300\\\"]\"},\"op\":\"u\",\"ts_ms\":1767225603000}"}
  {"topic":"t","partition":0,"offset":2,"ts":1767225660000,"key":"{\"id\":1}","payload":"{\"before\":null,\"after\":{\"id\":1,\"v\":\"lost\"},\"source\":{\"connector\":\"postgresql\",\"name\":\"shop\",\"db\":\"shop\",\"schema\":\"public\",\"table\":\"t\",\"ts_ms\":1767225602000,\"lsn\":200,\"sequence\":\"[\\\"150\\\",\\\"200\\\"]\"},\"op\":\"u\",\"ts_ms\":1767225660000}"}
warehouse: |
  CREATE SCHEMA dbo;
  CREATE SCHEMA onelake_sync;
  CREATE TABLE dbo.t(id BIGINT, v VARCHAR, _partition INTEGER, _offset BIGINT, _source_ts TIMESTAMP, _rescued VARCHAR, _loaded_at TIMESTAMP);
  INSERT INTO dbo.t VALUES
    ('1', 'lost', '0', '2', '2026-01-01 00:00:02', NULL, '2026-05-01 12:00:01.953'),
    ('2', 'former', '0', '0', '2026-01-01 00:00:01', NULL, '2026-05-01 12:00:01.953');
  CREATE TABLE onelake_sync.checkpoint_dbo_t_31330a99("version" BIGINT, loaded_at TIMESTAMP, progress VARCHAR);
  INSERT INTO onelake_sync.checkpoint_dbo_t_31330a99 VALUES
    ('1', '2026-05-01 12:00:01.953', '{"format":1,"owner":{"connector":"shop","input":"t","mode":"upsert","key":["id"]},"positions":{"0":{"at":"3","last":{"offset":2,"timestampMs":1767225660000,"hash":"037c9214ae8062c8"},"note":{"envelopes":true,"order":{"format":1,"serial":1,"tables":{"first":"shop.public.t"},"repeats":[["shop",{"head":{"position":[250,300,0,0,0],"timeMicros":1767225603000000,"sentMs":1767225603000,"timestampMs":1767225603000,"run":0,"firstMark":427727188,"lastMark":427727188},"former":{"position":[850,900,0,0,0],"timeMicros":1767225601000000},"paused":{"position":[0,0,0,0,0],"timeMicros":0,"sentMs":1767225602000,"timestampMs":0,"run":0,"firstMark":0,"lastMark":0},"trailing":{"position":[150,200,0,0,0],"timeMicros":0,"sentMs":0,"timestampMs":1767225660000,"run":0,"firstMark":0,"lastMark":0},"partitions":{"0":[427727188,250,300,0,0,0]},"isRetracing":true,"earliestMicros":1767225601000000,"leastLagMs":0,"sendingMs":[0,58000],"rewound":[[3163313669429129,[150,200,0,0,0]]]}]]}},"load":"20260501120001_2f0c7389b1848c92"}},"ledger":{"completeThroughMicros":1767225602000000}}');
  CREATE TABLE onelake_sync.table_marks("name" VARCHAR, "input" VARCHAR, loaded_at TIMESTAMP, complete_through TIMESTAMP, is_gone INTEGER);
  INSERT INTO onelake_sync.table_marks VALUES
    ('dbo.t', 't', '2026-05-01 12:00:01.953', '2026-01-01 00:00:02', '0');
lake: {}
external: {}
