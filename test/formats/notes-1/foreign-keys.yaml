topic: |
  {"topic":"t","partition":0,"offset":0,"key":"2","payload":"{\"id\":1}"}
  {"topic":"t","partition":0,"offset":1,"key":"1","payload":"{\"id\":2}"}
warehouse: |
  CREATE SCHEMA dbo;
  CREATE SCHEMA onelake_sync;
  CREATE TABLE dbo.t(id BIGINT, _partition INTEGER, _offset BIGINT, _source_ts TIMESTAMP, _rescued VARCHAR, _loaded_at TIMESTAMP);
  INSERT INTO dbo.t VALUES
    ('1', '0', '0', NULL, NULL, '2026-05-01 12:00:02.364'),
    ('2', '0', '1', NULL, NULL, '2026-05-01 12:00:02.364');
  CREATE TABLE onelake_sync.checkpoint_dbo_t_31330a99("version" BIGINT, loaded_at TIMESTAMP, progress VARCHAR);
  INSERT INTO onelake_sync.checkpoint_dbo_t_31330a99 VALUES
    ('1', '2026-05-01 12:00:02.364', '{"format":1,"owner":{"connector":"shop","input":"t","mode":"upsert","key":["id"]},"positions":{"0":{"at":"2","last":{"offset":1,"timestampMs":0,"hash":"6b86b2739e7e6545"},"note":{"foreignKeys":true,"order":{"format":1,"serial":1,"tables":{},"repeats":[]}},"load":"20260501120002_4b9c1ebebb88bef2"}},"ledger":{}}');
  CREATE TABLE onelake_sync.table_marks("name" VARCHAR, "input" VARCHAR, loaded_at TIMESTAMP, complete_through TIMESTAMP, is_gone INTEGER);
  INSERT INTO onelake_sync.table_marks VALUES
    ('dbo.t', 't', '2026-05-01 12:00:02.364', NULL, '0');
lake: {}
external: {}
