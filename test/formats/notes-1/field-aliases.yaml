topic: |
  {"topic":"t","partition":0,"offset":0,"key":null,"payload":"\u0000\u0000\u0000\u0000\u0001\u0002\u0002a"}
  {"topic":"t","partition":0,"offset":1,"key":null,"payload":"\u0000\u0000\u0000\u0000\u0002\u0004\u0002b"}
warehouse: |
  CREATE SCHEMA dbo;
  CREATE SCHEMA onelake_sync;
  CREATE TABLE dbo.t(id INTEGER, town VARCHAR, _op VARCHAR, _partition INTEGER, _offset BIGINT, _source_ts TIMESTAMP, _rescued VARCHAR, _loaded_at TIMESTAMP);
  INSERT INTO dbo.t VALUES
    ('1', 'a', 'c', '0', '0', NULL, NULL, '2026-05-01 12:00:03.164'),
    ('2', 'b', 'c', '0', '1', NULL, NULL, '2026-05-01 12:00:03.164');
  CREATE TABLE onelake_sync.checkpoint_dbo_t_31330a99("version" BIGINT, loaded_at TIMESTAMP, progress VARCHAR);
  INSERT INTO onelake_sync.checkpoint_dbo_t_31330a99 VALUES
    ('1', '2026-05-01 12:00:03.164', '{"format":1,"owner":{"connector":"shop","input":"t","mode":"append","key":[]},"positions":{"0":{"at":"2","last":{"offset":1,"timestampMs":0,"hash":"-020d34b9"},"note":{"aliases":{"city":["town"],"town":["city"]},"order":{"serial":1,"tables":{},"repeats":[]}},"load":"20260501120003_7253076d688358e1"}},"ledger":{"sourceSchema":{"current":["id","city"],"dropped":["town"]}}}');
  CREATE TABLE onelake_sync.table_marks("name" VARCHAR, "input" VARCHAR, loaded_at TIMESTAMP, complete_through TIMESTAMP, is_gone INTEGER);
  INSERT INTO onelake_sync.table_marks VALUES
    ('dbo.t', 't', '2026-05-01 12:00:03.164', NULL, '0');
lake: {}
external: {}
