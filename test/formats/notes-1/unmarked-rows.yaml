topic: |
  {"topic":"t","partition":0,"offset":0,"ts":1777636800000,"key":"{\"id\":1}","payload":"{\"before\":null,\"after\":{\"id\":1,\"v\":\"a\"},\"source\":{\"connector\":\"postgresql\",\"ts_ms\":1767225600000},\"op\":\"u\",\"ts_ms\":1767225600007}"}
  {"topic":"t","partition":0,"offset":1,"ts":1777636800000,"key":null,"payload":"{\"before\":null,\"after\":{\"id\":1,\"v\":\"b\"},\"source\":{\"connector\":\"postgresql\",\"ts_ms\":1767225600000},\"op\":\"u\",\"ts_ms\":1767225600007}"}
  {"topic":"t","partition":0,"offset":2,"ts":1777636800000,"key":null,"payload":"{\"before\":null,\"after\":{\"id\":2,\"v\":\"c\"},\"source\":{\"connector\":\"postgresql\",\"ts_ms\":1767225600000},\"op\":\"u\",\"ts_ms\":1767225600007}"}
  {"topic":"t","partition":0,"offset":3,"ts":1777636800000,"key":null,"payload":"{\"before\":null,\"after\":{\"id\":3,\"v\":\"d\"},\"source\":{\"connector\":\"postgresql\",\"ts_ms\":1767225600000},\"op\":\"u\",\"ts_ms\":1767225600007}"}
  {"topic":"t","partition":0,"offset":4,"ts":1777636800000,"headers":{"trace":"7"},"key":null,"payload":"{\"before\":null,\"after\":{\"id\":null,\"v\":\"Größe\"},\"source\":{\"connector\":\"postgresql\",\"ts_ms\":1767225600000},\"op\":\"u\",\"ts_ms\":1767225600007}"}
  {"topic":"t","partition":0,"offset":5,"ts":1777636800000,"key":null,"payload":"{\"before\":null,\"after\":{\"id\":4,\"v\":\"e\"},\"source\":{\"connector\":\"postgresql\",\"ts_ms\":1767225600000},\"op\":\"u\",\"ts_ms\":1767225600007}"}
  {"topic":"t","partition":0,"offset":6,"ts":1767225601000,"key":"{\"id\":11}","payload":"{\"before\":null,\"after\":{\"id\":11,\"v\":\"a\"},\"source\":{\"connector\":\"postgresql\",\"name\":\"shop\",\"db\":\"shop\",\"schema\":\"public\",\"table\":\"t_1\",\"ts_ms\":1767225601000,\"lsn\":100,\"sequence\":\"[\\\"50\\\",\\\"100\\\"]\"},\"op\":\"c\",\"ts_ms\":1767225601000}"}
  {"topic":"t","partition":0,"offset":7,"ts":1767225602000,"key":"{\"id\":12}","payload":"{\"before\":null,\"after\":{\"id\":12,\"v\":\"b\"},\"source\":{\"connector\":\"postgresql\",\"name\":\"shop\",\"db\":\"shop\",\"schema\":\"public\",\"table\":\"t_2\",\"ts_ms\":1767225602000,\"lsn\":200,\"sequence\":\"[\\\"150\\\",\\\"200\\\"]\"},\"op\":\"c\",\"ts_ms\":1767225602000}"}
warehouse: |
  CREATE SCHEMA dbo;
  CREATE SCHEMA onelake_sync;
  CREATE TABLE dbo.t(id BIGINT, v VARCHAR, _valid_from TIMESTAMP, _valid_to TIMESTAMP, _partition INTEGER, _offset BIGINT, _rescued VARCHAR, _loaded_at TIMESTAMP, _source_table VARCHAR, _source_ts TIMESTAMP);
  INSERT INTO dbo.t VALUES
    ('1', 'a', '2026-01-01 00:00:00', '2026-01-01 00:00:00', '0', '0', NULL, '2026-05-01 12:00:00.81', NULL, NULL),
    ('1', 'b', '2026-01-01 00:00:00', NULL, '0', '1', NULL, '2026-05-01 12:00:00.81', NULL, NULL),
    ('3', 'd', '2026-01-01 00:00:00', NULL, '0', '3', NULL, '2026-05-01 12:00:00.81', NULL, NULL),
    ('11', 'a', '2026-01-01 00:00:01', NULL, '0', '6', NULL, '2026-05-01 12:00:03.895', NULL, '2026-01-01 00:00:01'),
    ('12', 'b', '2026-01-01 00:00:02', NULL, '0', '7', NULL, '2026-05-01 12:00:03.895', 'shop.public.t_2', '2026-01-01 00:00:02');
  CREATE TABLE onelake_sync.checkpoint_dbo_t_31330a99("version" BIGINT, loaded_at TIMESTAMP, progress VARCHAR);
  INSERT INTO onelake_sync.checkpoint_dbo_t_31330a99 VALUES
    ('6', '2026-05-01 12:00:03.895', '{"format":1,"owner":{"connector":"shop","input":"t","mode":"history","key":["id"]},"positions":{"0":{"at":"8","last":{"offset":7,"timestampMs":1767225602000,"hash":"718b2f8eb1c79567"},"note":{"envelopes":true,"order":{"format":1,"serial":1,"tables":{"hasUnmarkedRows":true,"first":"shop.public.t_1","alike":["shop.public.t_2"],"hasOthers":true},"repeats":[["shop",{"head":{"position":[150,200,0,0,0],"timeMicros":1767225602000000,"sentMs":1767225602000,"timestampMs":1767225602000,"run":0,"firstMark":-693902236,"lastMark":-693902236},"paused":{"position":[50,100,0,0,0],"timeMicros":0,"sentMs":1767225601000,"timestampMs":0,"run":0,"firstMark":0,"lastMark":0},"partitions":{"0":[-693902236,150,200,0,0,0]},"earliestMicros":1767225601000000,"leastLagMs":0,"sendingMs":[0,0]}]]}},"load":"20260501120003_4ebc30aff786a76b"}},"ledger":{"letters":"01777636800952000-20260501120000_4bb7972fb875d4ca.committed","amendment":"20260501120000_adf1dcc79c38ca6e","completeThroughMicros":1767225602000000}}');
  CREATE TABLE onelake_sync.table_marks("name" VARCHAR, "input" VARCHAR, loaded_at TIMESTAMP, complete_through TIMESTAMP, is_gone INTEGER);
  INSERT INTO onelake_sync.table_marks VALUES
    ('dbo.t', 't', '2026-05-01 12:00:03.895', '2026-01-01 00:00:02', '0');
lake:
  Files/onelake-sync/shop/dead-letters/dbo.t/01777636800326000-20260501120000_93cf304072220c37.committed: ''
  Files/onelake-sync/shop/dead-letters/dbo.t/01777636800367000-20260501120000_869b90760f481e1d.committed: ''
  Files/onelake-sync/shop/dead-letters/dbo.t/01777636800467000-20260501120000_b2bb8aab071a5dd1.committed: ''
  Files/onelake-sync/shop/dead-letters/dbo.t/01777636800810000-20260501120000_adf1dcc79c38ca6e.committed: ''
  Files/onelake-sync/shop/dead-letters/dbo.t/01777636800952000-20260501120000_4bb7972fb875d4ca.committed: ''
  Files/onelake-sync/shop/dead-letters/dbo.t/20260501120000_4bb7972fb875d4ca.jsonl: |
    {"format":1,"letter":{"topic":"t","partition":0,"offset":5,"timestampMs":1777636800000,"reason":"it has no key","table":"dbo.t","key":null,"value":"eyJiZWZvcmUiOm51bGwsImFmdGVyIjp7ImlkIjo0LCJ2IjoiZSJ9LCJzb3VyY2UiOnsiY29ubmVjdG9yIjoicG9zdGdyZXNxbCIsInRzX21zIjoxNzY3MjI1NjAwMDAwfSwib3AiOiJ1IiwidHNfbXMiOjE3NjcyMjU2MDAwMDd9"}}
  Files/onelake-sync/shop/dead-letters/dbo.t/20260501120000_869b90760f481e1d.jsonl: |
    {"format":1,"letter":{"topic":"t","partition":0,"offset":4,"timestampMs":1777636800000,"reason":"it has no key","table":"dbo.t","key":null,"value":"eyJiZWZvcmUiOm51bGwsImFmdGVyIjp7ImlkIjpudWxsLCJ2IjoiR3LDtsOfZSJ9LCJzb3VyY2UiOnsiY29ubmVjdG9yIjoicG9zdGdyZXNxbCIsInRzX21zIjoxNzY3MjI1NjAwMDAwfSwib3AiOiJ1IiwidHNfbXMiOjE3NjcyMjU2MDAwMDd9","headers":"Agp0cmFjZQI3"}}
  Files/onelake-sync/shop/dead-letters/dbo.t/20260501120000_93cf304072220c37.jsonl: |
    {"format":1,"letter":{"topic":"t","partition":0,"offset":1,"timestampMs":1777636800000,"reason":"it has no key","table":"dbo.t","key":null,"value":"eyJiZWZvcmUiOm51bGwsImFmdGVyIjp7ImlkIjoxLCJ2IjoiYiJ9LCJzb3VyY2UiOnsiY29ubmVjdG9yIjoicG9zdGdyZXNxbCIsInRzX21zIjoxNzY3MjI1NjAwMDAwfSwib3AiOiJ1IiwidHNfbXMiOjE3NjcyMjU2MDAwMDd9"}}
    {"format":1,"letter":{"topic":"t","partition":0,"offset":2,"timestampMs":1777636800000,"reason":"it has no key","table":"dbo.t","key":null,"value":"eyJiZWZvcmUiOm51bGwsImFmdGVyIjp7ImlkIjoyLCJ2IjoiYyJ9LCJzb3VyY2UiOnsiY29ubmVjdG9yIjoicG9zdGdyZXNxbCIsInRzX21zIjoxNzY3MjI1NjAwMDAwfSwib3AiOiJ1IiwidHNfbXMiOjE3NjcyMjU2MDAwMDd9"}}
    {"format":1,"letter":{"topic":"t","partition":0,"offset":3,"timestampMs":1777636800000,"reason":"it has no key","table":"dbo.t","key":null,"value":"eyJiZWZvcmUiOm51bGwsImFmdGVyIjp7ImlkIjozLCJ2IjoiZCJ9LCJzb3VyY2UiOnsiY29ubmVjdG9yIjoicG9zdGdyZXNxbCIsInRzX21zIjoxNzY3MjI1NjAwMDAwfSwib3AiOiJ1IiwidHNfbXMiOjE3NjcyMjU2MDAwMDd9"}}
  Files/onelake-sync/shop/dead-letters/dbo.t/20260501120000_adf1dcc79c38ca6e.jsonl: |
    {"format":1,"verdict":{"of":"[\"t\",0,4,1777636800000,null]","reason":"it has no usable key: id is missing, null or does not fit its column"}}
    {"format":1,"verdict":{"of":"[\"t\",0,1,1777636800000,null]","settled":"replayed"}}
    {"format":1,"verdict":{"of":"[\"t\",0,3,1777636800000,null]","settled":"replayed"}}
  Files/onelake-sync/shop/dead-letters/dbo.t/20260501120000_b2bb8aab071a5dd1.jsonl: |
    {"format":1,"verdict":{"of":"[\"t\",0,2,1777636800000,null]","settled":"discarded"}}
external: {}
