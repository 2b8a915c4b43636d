topic: |
  {"topic":"t","partition":0,"offset":0,"ts":1767225601000,"key":"{\"id\":1}","payload":"{\"before\":null,\"after\":{\"id\":1,\"v\":\"a\"},\"source\":{\"connector\":\"postgresql\",\"db\":\"shop\",\"table\":\"t\",\"ts_ms\":1767225601000,\"txId\":1,\"lsn\":100,\"sequence\":\"[\\\"50\\\",\\\"100\\\"]\"},\"op\":\"c\",\"ts_ms\":1767225601000}"}
  {"topic":"t","partition":0,"offset":1,"ts":1767225602000,"key":"{\"id\":1}","payload":"{"}
warehouse: |
  CREATE SCHEMA dbo;
  CREATE SCHEMA onelake_sync;
  CREATE TABLE dbo.t(id BIGINT, v VARCHAR, _partition INTEGER, _offset BIGINT, _source_ts TIMESTAMP, _rescued VARCHAR, _loaded_at TIMESTAMP);
  INSERT INTO dbo.t VALUES
    ('1', 'a', '0', '0', '2026-01-01 00:00:01', NULL, '2026-05-01 12:00:02.129');
  CREATE TABLE onelake_sync.checkpoint_dbo_t_31330a99("version" BIGINT, loaded_at TIMESTAMP, progress VARCHAR);
  INSERT INTO onelake_sync.checkpoint_dbo_t_31330a99 VALUES
    ('2', '2026-05-01 12:00:02.243', '{"format":1,"owner":{"connector":"shop","input":"t","mode":"upsert","key":["id"]},"positions":{"0":{"at":"2","last":{"offset":1,"timestampMs":1767225602000,"hash":"037c9214021fb596"},"note":{"envelopes":true,"order":{"serial":1,"tables":{"first":"shop.t"},"repeats":[["",{"head":{"position":[50,100,0,0,0],"timeMicros":1767225601000000,"sentMs":1767225601000,"timestampMs":1767225601000,"run":0,"firstMark":535680268,"lastMark":535680268},"paused":{"position":[0,0,0,0,0],"timeMicros":0,"sentMs":1767225600000,"timestampMs":0,"run":0,"firstMark":0,"lastMark":0},"partitions":{"0":[535680268,50,100,0,0,0]},"earliestMicros":1767225601000000,"leastLagMs":0,"sendingMs":[0,0]}]]}},"load":"20260501120002_ecf62c3e2e286256"}},"ledger":{"completeThroughMicros":1767225601000000,"letters":"01777636802243000-20260501120002_a4c7187cdafbb9f5.committed","amendment":"20260501120002_a4c7187cdafbb9f5"}}');
  CREATE TABLE onelake_sync.table_marks("name" VARCHAR, "input" VARCHAR, loaded_at TIMESTAMP, complete_through TIMESTAMP, is_gone INTEGER);
  INSERT INTO onelake_sync.table_marks VALUES
    ('dbo.t', 't', '2026-05-01 12:00:02.129', '2026-01-01 00:00:01', '0');
lake:
  Files/onelake-sync/shop/dead-letters/dbo.t/01777636802129000-20260501120002_ecf62c3e2e286256.committed: ''
  Files/onelake-sync/shop/dead-letters/dbo.t/01777636802243000-20260501120002_a4c7187cdafbb9f5.committed: ''
  Files/onelake-sync/shop/dead-letters/dbo.t/20260501120002_a4c7187cdafbb9f5.jsonl: |
    {"format":1,"letter":{"topic":"t","partition":0,"offset":1,"timestampMs":1767225602000,"reason":"it was corrected, and waits for a replay","table":"dbo.t","isCorrected":true,"key":"eyJpZCI6MX0=","value":"eyJiZWZvcmUiOm51bGwsImFmdGVyIjp7ImlkIjoxLCJ2IjoiYiJ9LCJzb3VyY2UiOnsiY29ubmVjdG9yIjoicG9zdGdyZXNxbCIsImRiIjoic2hvcCIsInRhYmxlIjoidCIsInRzX21zIjoxNzY3MjI1NjAyMDAwLCJ0eElkIjoyLCJsc24iOjIwMCwic2VxdWVuY2UiOiJbXCIxNTBcIixcIjIwMFwiXSJ9LCJvcCI6InUiLCJ0c19tcyI6MTc2NzIyNTYwMjAwMH0="}}
  Files/onelake-sync/shop/dead-letters/dbo.t/20260501120002_ecf62c3e2e286256.jsonl: |
    {"format":1,"letter":{"topic":"t","partition":0,"offset":1,"timestampMs":1767225602000,"reason":"it is not valid JSON: expected a string where it ends","table":"dbo.t","key":"eyJpZCI6MX0=","value":"ew=="}}
external: {}
