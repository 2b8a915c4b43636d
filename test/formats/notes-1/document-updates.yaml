topic: |
  {"topic":"t","partition":0,"offset":0,"key":"{\"id\":\"1\"}","payload":"{\"before\":null,\"after\":\"{\\\"a\\\":1}\",\"source\":{\"connector\":\"mongodb\",\"ts_ms\":1},\"op\":\"c\"}"}
  {"topic":"t","partition":0,"offset":1,"key":"{\"id\":\"1\"}","payload":"{\"before\":null,\"after\":null,\"updateDescription\":{\"removedFields\":null,\"updatedFields\":\"{\\\"b\\\":2}\"},\"source\":{\"connector\":\"mongodb\",\"ts_ms\":2},\"op\":\"u\"}"}
warehouse: |
  CREATE SCHEMA dbo;
  CREATE SCHEMA onelake_sync;
  CREATE TABLE dbo.t(id VARCHAR, "document" VARCHAR, _partition INTEGER, _offset BIGINT, _source_ts TIMESTAMP, _rescued VARCHAR, _loaded_at TIMESTAMP);
  INSERT INTO dbo.t VALUES
    ('1', '{"a":1,"b":2}', '0', '1', '1970-01-01 00:00:00.002', NULL, '2026-05-01 12:00:03.383');
  CREATE TABLE onelake_sync.checkpoint_dbo_t_31330a99("version" BIGINT, loaded_at TIMESTAMP, progress VARCHAR);
  INSERT INTO onelake_sync.checkpoint_dbo_t_31330a99 VALUES
    ('1', '2026-05-01 12:00:03.383', '{"format":1,"owner":{"connector":"shop","input":"t","mode":"upsert","key":["id"]},"positions":{"0":{"at":"2","last":{"offset":1,"timestampMs":0,"hash":"5811967f88c01ad8"},"note":{"envelopes":true,"documentUpdates":{"id":"id","document":"document"},"order":{"serial":1,"tables":{},"repeats":[]}},"load":"20260501120003_26cef938638bba59"}},"ledger":{"completeThroughMicros":2000}}');
  CREATE TABLE onelake_sync.table_marks("name" VARCHAR, "input" VARCHAR, loaded_at TIMESTAMP, complete_through TIMESTAMP, is_gone INTEGER);
  INSERT INTO onelake_sync.table_marks VALUES
    ('dbo.t', 't', '2026-05-01 12:00:03.383', '1970-01-01 00:00:00.002', '0');
lake: {}
external: {}
