topic: |
  {"topic":"t","partition":0,"offset":0,"ts":1767225601000,"key":"{\"id\":1,\"__dbz__physicalTableIdentifier\":\"a\"}","payload":"{\"before\":null,\"after\":{\"id\":1,\"v\":\"a\"},\"source\":{\"connector\":\"postgresql\",\"name\":\"shop\",\"db\":\"shop\",\"schema\":\"public\",\"table\":\"orders_a\",\"ts_ms\":1767225601000,\"lsn\":100,\"sequence\":\"[\\\"50\\\",\\\"100\\\"]\"},\"op\":\"c\",\"ts_ms\":1767225601000}"}
  {"topic":"t","partition":0,"offset":1,"ts":1767225602000,"key":"{\"id\":2,\"__dbz__physicalTableIdentifier\":\"b\"}","payload":"{\"before\":null,\"after\":{\"id\":2,\"v\":\"b\"},\"source\":{\"connector\":\"postgresql\",\"name\":\"shop\",\"db\":\"shop\",\"schema\":\"public\",\"table\":\"orders_b\",\"ts_ms\":1767225602000,\"lsn\":200,\"sequence\":\"[\\\"150\\\",\\\"200\\\"]\"},\"op\":\"c\",\"ts_ms\":1767225602000}"}
warehouse: |
  CREATE SCHEMA dbo;
  CREATE SCHEMA onelake_sync;
  CREATE TABLE dbo.t(id BIGINT, v VARCHAR, __dbz__physicalTableIdentifier VARCHAR, _partition INTEGER, _offset BIGINT, _source_ts TIMESTAMP, _rescued VARCHAR, _loaded_at TIMESTAMP);
  INSERT INTO dbo.t VALUES
    ('1', 'a', 'a', '0', '0', '2026-01-01 00:00:01', NULL, '2026-05-01 12:00:02.147'),
    ('2', 'b', 'b', '0', '1', '2026-01-01 00:00:02', NULL, '2026-05-01 12:00:02.147');
  CREATE TABLE onelake_sync.checkpoint_dbo_t_31330a99("version" BIGINT, loaded_at TIMESTAMP, progress VARCHAR);
  INSERT INTO onelake_sync.checkpoint_dbo_t_31330a99 VALUES
    ('1', '2026-05-01 12:00:02.147', '{"format":1,"owner":{"connector":"shop","input":"t","mode":"upsert","key":["id","__dbz__physicalTableIdentifier"]},"positions":{"0":{"at":"2","last":{"offset":1,"timestampMs":1767225602000,"hash":"1ea856e58b0c2e6f"},"note":{"envelopes":true,"order":{"format":1,"serial":1,"tables":{"first":"shop.public.orders_a","routedAs":{"shop.public.orders_a":"a","shop.public.orders_b":"b"},"hasOthers":true},"repeats":[["shop",{"head":{"position":[150,200,0,0,0],"timeMicros":1767225602000000,"sentMs":1767225602000,"timestampMs":1767225602000,"run":0,"firstMark":-81832306,"lastMark":-81832306},"paused":{"position":[50,100,0,0,0],"timeMicros":0,"sentMs":1767225601000,"timestampMs":0,"run":0,"firstMark":0,"lastMark":0},"partitions":{"0":[-81832306,150,200,0,0,0]},"earliestMicros":1767225601000000,"leastLagMs":0,"sendingMs":[0,0]}]]}},"load":"20260501120002_19a2aff35be03a49"}},"ledger":{"completeThroughMicros":1767225602000000}}');
  CREATE TABLE onelake_sync.table_marks("name" VARCHAR, "input" VARCHAR, loaded_at TIMESTAMP, complete_through TIMESTAMP, is_gone INTEGER);
  INSERT INTO onelake_sync.table_marks VALUES
    ('dbo.t', 't', '2026-05-01 12:00:02.147', '2026-01-01 00:00:02', '0');
lake: {}
external: {}
