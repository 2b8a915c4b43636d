topic: |
  {"topic":"t","partition":0,"offset":2,"ts":1767225603000,"key":"{\"id\":1}","payload":"{\"before\":null,\"after\":{\"id\":1,\"v\":\"b\"},\"source\":{\"connector\":\"postgresql\",\"name\":\"shop\",\"db\":\"shop\",\"schema\":\"public\",\"table\":\"t\",\"ts_ms\":1767225603000,\"lsn\":300,\"sequence\":\"[\\\"250\\\",\\\"300\\\"]\"},\"op\":\"c\",\"ts_ms\":1767225603000}"}
  {"topic":"t","partition":0,"offset":3,"ts":1767225660000,"key":"{\"id\":1}","payload":"{\"before\":{\"id\":1,\"v\":null},\"after\":null,\"source\":{\"connector\":\"postgresql\",\"name\":\"shop\",\"db\":\"shop\",\"schema\":\"public\",\"table\":\"t\",\"ts_ms\":1767225602000,\"lsn\":200,\"sequence\":\"[\\\"150\\\",\\\"200\\\"]\"},\"op\":\"d\",\"ts_ms\":1767225660000}"}
warehouse: |
  CREATE SCHEMA dbo;
  CREATE SCHEMA onelake_sync;
  CREATE TABLE dbo.t(id BIGINT, v VARCHAR, _valid_from TIMESTAMP, _valid_to TIMESTAMP, _partition INTEGER, _offset BIGINT, _source_ts TIMESTAMP, _rescued VARCHAR, _loaded_at TIMESTAMP);
  INSERT INTO dbo.t VALUES
    ('1', 'a', '2026-01-01 00:00:01', '2026-01-01 00:00:02', '0', '0', '2026-01-01 00:00:01', NULL, '2026-05-01 12:00:02.013'),
    ('1', 'b', '2026-01-01 00:00:03', NULL, '0', '2', '2026-01-01 00:00:03', NULL, '2026-05-01 12:00:02.013');
  CREATE TABLE onelake_sync.checkpoint_dbo_t_31330a99("version" BIGINT, loaded_at TIMESTAMP, progress VARCHAR);
  INSERT INTO onelake_sync.checkpoint_dbo_t_31330a99 VALUES
    ('2', '2026-05-01 12:00:02.032', '{"format":1,"owner":{"connector":"shop","input":"t","mode":"history","key":["id"]},"positions":{"0":{"at":"4","last":{"offset":3,"timestampMs":1767225660000,"hash":"037c92144b0490f9"},"note":{"envelopes":true,"deleted":"037c9214eef74cc3","deleteLetter":{"kind":"dead-letter","cause":"doubtful","reason":"Debezium went back and probably sent it again, but the topic no longer holds what it sent before; discard it if the table has this change, and replay it if not"},"order":{"format":1,"serial":2,"tables":{"first":"shop.public.t"},"repeats":[["shop",{"head":{"position":[250,300,0,0,0],"timeMicros":1767225603000000,"sentMs":1767225603000,"timestampMs":1767225603000,"run":0,"firstMark":535680268,"lastMark":535680268},"paused":{"position":[150,200,0,0,0],"timeMicros":0,"sentMs":1767225602000,"timestampMs":0,"run":0,"firstMark":0,"lastMark":0},"trailing":{"position":[150,200,0,0,0],"timeMicros":0,"sentMs":0,"timestampMs":1767225660000,"run":0,"firstMark":0,"lastMark":0},"partitions":{"0":[535680268,250,300,0,0,0]},"isRetracing":true,"earliestMicros":1767225601000000,"leastLagMs":0,"sendingMs":[0,58000]}]]}},"load":"20260501120002_4f3e7307804123d5"}},"ledger":{"completeThroughMicros":1767225603000000,"shaping":{"exclude":["card*"],"hash":[],"rename":{},"addColumns":{},"seen":[],"stale":[]},"letters":"01777636802032000-20260501120002_4f3e7307804123d5.committed"}}');
  CREATE TABLE onelake_sync.table_marks("name" VARCHAR, "input" VARCHAR, loaded_at TIMESTAMP, complete_through TIMESTAMP, is_gone INTEGER);
  INSERT INTO onelake_sync.table_marks VALUES
    ('dbo.t', 't', '2026-05-01 12:00:02.013', '2026-01-01 00:00:03', '0'),
    ('dbo.t', 't', '2026-05-01 12:00:02.032', '2026-01-01 00:00:03', '0');
lake:
  Files/onelake-sync/shop/dead-letters/dbo.t/01777636802032000-20260501120002_4f3e7307804123d5.committed: ''
  Files/onelake-sync/shop/dead-letters/dbo.t/20260501120002_4f3e7307804123d5.jsonl: |
    {"format":1,"letter":{"topic":"t","partition":0,"offset":3,"timestampMs":1767225660000,"reason":"Debezium went back and probably sent it again, but the topic no longer holds what it sent before; discard it if the table has this change, and replay it if not","isWithheld":true,"table":"dbo.t","key":null,"value":null}}
external: {}
