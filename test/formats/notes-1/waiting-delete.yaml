topic: |
  {"topic":"t","partition":0,"offset":0,"ts":1767225601000,"key":"{\"id\":1}","payload":"{\"before\":null,\"after\":{\"id\":1,\"v\":\"long\"},\"source\":{\"connector\":\"postgresql\",\"db\":\"shop\",\"table\":\"t\",\"ts_ms\":1767225601000,\"txId\":1,\"lsn\":100,\"sequence\":\"[\\\"50\\\",\\\"100\\\"]\"},\"op\":\"c\",\"ts_ms\":1767225601000}"}
  {"topic":"t","partition":0,"offset":1,"ts":1767225602000,"headers":["__debezium.newkey","{\"id\":2}"],"key":"{\"id\":1}","payload":"{\"before\":{\"id\":1,\"v\":null},\"after\":null,\"source\":{\"connector\":\"postgresql\",\"db\":\"shop\",\"table\":\"t\",\"ts_ms\":1767225602000,\"txId\":2,\"lsn\":200,\"sequence\":\"[\\\"150\\\",\\\"200\\\"]\"},\"op\":\"d\",\"ts_ms\":1767225602000}"}
warehouse: |
  CREATE SCHEMA dbo;
  CREATE SCHEMA onelake_sync;
  CREATE TABLE dbo.t(id BIGINT, v VARCHAR, _partition INTEGER, _offset BIGINT, _source_ts TIMESTAMP, _rescued VARCHAR, _loaded_at TIMESTAMP);
  INSERT INTO dbo.t VALUES
    ('1', 'long', '0', '0', '2026-01-01 00:00:01', NULL, '2026-05-01 12:00:02.393');
  CREATE TABLE onelake_sync.checkpoint_dbo_t_31330a99("version" BIGINT, loaded_at TIMESTAMP, progress VARCHAR);
  INSERT INTO onelake_sync.checkpoint_dbo_t_31330a99 VALUES
    ('1', '2026-05-01 12:00:02.393', '{"format":1,"owner":{"connector":"shop","input":"t","mode":"upsert","key":["id"]},"positions":{"0":{"at":"2","last":{"offset":1,"timestampMs":1767225602000,"hash":"037c9214a6af0955"},"note":{"envelopes":true,"deleted":"037c9214eef74cc3","order":{"serial":1,"tables":{"first":"shop.t"},"repeats":[["",{"head":{"position":[150,200,0,0,0],"timeMicros":1767225602000000,"sentMs":1767225602000,"timestampMs":1767225602000,"run":0,"firstMark":-144504131,"lastMark":-144504131},"paused":{"position":[50,100,0,0,0],"timeMicros":0,"sentMs":1767225601000,"timestampMs":0,"run":0,"firstMark":0,"lastMark":0},"partitions":{"0":[-144504131,150,200,0,0,0]},"earliestMicros":1767225601000000,"leastLagMs":0,"sendingMs":[0,0]}]]}},"load":"20260501120002_481395c406ee78e0"}},"ledger":{"keyChange":{"heldDeletes":[{"key":["1"],"partition":0,"offset":1,"atMicros":1767225602000000,"sinceMs":1777636802332}]},"completeThroughMicros":1767225601999999}}');
  CREATE TABLE onelake_sync.table_marks("name" VARCHAR, "input" VARCHAR, loaded_at TIMESTAMP, complete_through TIMESTAMP, is_gone INTEGER);
  INSERT INTO onelake_sync.table_marks VALUES
    ('dbo.t', 't', '2026-05-01 12:00:02.393', '2026-01-01 00:00:01.999999', '0');
lake: {}
external: {}
