topic: |
  {"topic":"t","partition":0,"offset":7,"ts":1767225601000,"key":"{\"id\":1}","payload":"{\"before\":null,\"after\":{\"id\":1,\"v\":\"a\"},\"source\":{\"connector\":\"postgresql\",\"db\":\"shop\",\"table\":\"t\",\"ts_ms\":1767225601000,\"txId\":1,\"lsn\":100,\"sequence\":\"[\\\"50\\\",\\\"100\\\"]\"},\"op\":\"c\",\"ts_ms\":1767225601000}"}
warehouse: |
  CREATE SCHEMA dbo;
  CREATE SCHEMA onelake_sync;
  CREATE TABLE dbo.t(id BIGINT, v VARCHAR, _partition INTEGER, _offset BIGINT, _source_ts TIMESTAMP, _rescued VARCHAR, _loaded_at TIMESTAMP);
  INSERT INTO dbo.t VALUES
    ('1', 'a', '0', '7', '2026-01-01 00:00:01', NULL, '2026-05-01 12:00:02.478');
  CREATE TABLE onelake_sync.checkpoint_dbo_t_31330a99("version" BIGINT, loaded_at TIMESTAMP, progress VARCHAR);
  INSERT INTO onelake_sync.checkpoint_dbo_t_31330a99 VALUES
    ('1', '2026-05-01 12:00:02.478', '{"format":1,"owner":{"connector":"shop","input":"t","mode":"upsert","key":["id"]},"positions":{"0":{"at":"8","last":{"offset":7,"timestampMs":1767225601000,"hash":"037c921476eb76a8"},"note":{"envelopes":true,"order":{"format":1,"serial":1,"tables":{"first":"shop.t"},"repeats":[["",{"head":{"position":[50,100,0,0,0],"timeMicros":1767225601000000,"sentMs":1767225601000,"timestampMs":1767225601000,"run":0,"firstMark":535680268,"lastMark":535680268},"paused":{"position":[0,0,0,0,0],"timeMicros":0,"sentMs":1767225600000,"timestampMs":0,"run":0,"firstMark":0,"lastMark":0},"partitions":{"0":[535680268,50,100,0,0,0]},"earliestMicros":1767225601000000,"leastLagMs":0,"sendingMs":[0,0]}]]}},"load":"20260501120002_853e58808689da83"}},"ledger":{"completeThroughMicros":1767225601000000,"missedOffsets":7}}');
  CREATE TABLE onelake_sync.table_marks("name" VARCHAR, "input" VARCHAR, loaded_at TIMESTAMP, complete_through TIMESTAMP, is_gone INTEGER);
  INSERT INTO onelake_sync.table_marks VALUES
    ('dbo.t', 't', '2026-05-01 12:00:02.478', '2026-01-01 00:00:01', '0');
lake: {}
external: {}
