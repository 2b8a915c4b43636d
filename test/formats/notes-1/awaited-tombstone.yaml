topic: |
  {"topic":"t","partition":0,"offset":0,"ts":1767225601000,"key":"{\"id\":1}","payload":"{\"before\":null,\"after\":{\"id\":1,\"v\":\"kept\"},\"source\":{\"connector\":\"postgresql\",\"db\":\"shop\",\"table\":\"b\",\"ts_ms\":1767225601000,\"txId\":1,\"lsn\":100,\"sequence\":\"[\\\"50\\\",\\\"100\\\"]\"},\"op\":\"c\",\"ts_ms\":1767225601000}"}
  {"topic":"t","partition":0,"offset":1,"ts":1767225602000,"key":"{\"id\":1}","payload":"{\"before\":null,\"after\":{\"id\":1,\"v\":\"a\"},\"source\":{\"connector\":\"postgresql\",\"db\":\"shop\",\"table\":\"t\",\"ts_ms\":1767225602000,\"txId\":2,\"lsn\":200,\"sequence\":\"[\\\"150\\\",\\\"200\\\"]\"},\"op\":\"c\",\"ts_ms\":1767225602000}"}
  {"topic":"t","partition":0,"offset":2,"ts":1767225603000,"key":"{\"id\":1}","payload":"{\"before\":{\"id\":1,\"v\":null},\"after\":null,\"source\":{\"connector\":\"postgresql\",\"db\":\"shop\",\"table\":\"t\",\"ts_ms\":1767225603000,\"txId\":3,\"lsn\":300,\"sequence\":\"[\\\"250\\\",\\\"300\\\"]\"},\"op\":\"d\",\"ts_ms\":1767225603000}"}
warehouse: |
  CREATE SCHEMA dbo;
  CREATE SCHEMA onelake_sync;
  CREATE TABLE dbo.b(id BIGINT, v VARCHAR, _partition INTEGER, _offset BIGINT, _source_ts TIMESTAMP, _rescued VARCHAR, _loaded_at TIMESTAMP);
  INSERT INTO dbo.b VALUES
    ('1', 'kept', '0', '0', '2026-01-01 00:00:01', NULL, '2026-05-01 12:00:03.596');
  CREATE TABLE dbo.t(id BIGINT, v VARCHAR, _partition INTEGER, _offset BIGINT, _source_ts TIMESTAMP, _rescued VARCHAR, _loaded_at TIMESTAMP);
  CREATE TABLE onelake_sync.checkpoint_dbo_b_70bc694c("version" BIGINT, loaded_at TIMESTAMP, progress VARCHAR);
  INSERT INTO onelake_sync.checkpoint_dbo_b_70bc694c VALUES
    ('1', '2026-05-01 12:00:03.596', '{"format":1,"owner":{"connector":"shop","input":"t/b","mode":"upsert","key":["id"]},"positions":{"0":{"at":"3","last":{"offset":2,"timestampMs":1767225603000,"hash":"037c921462b963ed"},"note":{"envelopes":true,"awaited":["037c9214eef74cc3"],"order":{"serial":1,"tables":{"first":"shop.b"},"repeats":[["",{"head":{"position":[50,100,0,0,0],"timeMicros":1767225601000000,"sentMs":1767225601000,"timestampMs":1767225601000,"run":0,"firstMark":535680268,"lastMark":535680268},"paused":{"position":[0,0,0,0,0],"timeMicros":0,"sentMs":1767225600000,"timestampMs":0,"run":0,"firstMark":0,"lastMark":0},"partitions":{"0":[535680268,50,100,0,0,0]},"earliestMicros":1767225601000000,"leastLagMs":0,"sendingMs":[0,0]}]]}},"load":"20260501120003_2ca1afae64616c71"}},"ledger":{"completeThroughMicros":1767225601000000}}');
  CREATE TABLE onelake_sync.checkpoint_dbo_t_31330a99("version" BIGINT, loaded_at TIMESTAMP, progress VARCHAR);
  INSERT INTO onelake_sync.checkpoint_dbo_t_31330a99 VALUES
    ('1', '2026-05-01 12:00:03.632', '{"format":1,"owner":{"connector":"shop","input":"t/t","mode":"upsert","key":["id"]},"positions":{"0":{"at":"3","last":{"offset":2,"timestampMs":1767225603000,"hash":"037c921462b963ed"},"note":{"envelopes":true,"deleted":"037c9214eef74cc3","awaited":["037c9214eef74cc3"],"order":{"serial":1,"tables":{"first":"shop.t"},"repeats":[["",{"head":{"position":[250,300,0,0,0],"timeMicros":1767225603000000,"sentMs":1767225603000,"timestampMs":1767225603000,"run":0,"firstMark":-144504131,"lastMark":-144504131},"paused":{"position":[150,200,0,0,0],"timeMicros":0,"sentMs":1767225602000,"timestampMs":0,"run":0,"firstMark":0,"lastMark":0},"partitions":{"0":[-144504131,250,300,0,0,0]},"earliestMicros":1767225602000000,"leastLagMs":0,"sendingMs":[0,0]}]]}},"load":"20260501120003_9a1e9fc3a6d446e4"}},"ledger":{"completeThroughMicros":1767225603000000}}');
  CREATE TABLE onelake_sync.table_marks("name" VARCHAR, "input" VARCHAR, loaded_at TIMESTAMP, complete_through TIMESTAMP, is_gone INTEGER);
  INSERT INTO onelake_sync.table_marks VALUES
    ('dbo.b', 't/b', '2026-05-01 12:00:03.596', '2026-01-01 00:00:03', '0'),
    ('dbo.t', 't/t', '2026-05-01 12:00:03.632', '2026-01-01 00:00:03', '0');
lake:
  Files/onelake-sync/shop/routes/t/3e23e8160039594a.json: |
    {"format":1,"route":"b","routeBy":"source.table"}
  Files/onelake-sync/shop/routes/t/e3b98a4da31a127d.json: |
    {"format":1,"route":"t","routeBy":"source.table"}
external: {}
