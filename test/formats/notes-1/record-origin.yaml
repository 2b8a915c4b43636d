topic: ''
warehouse: |
  CREATE SCHEMA dbo;
  CREATE SCHEMA onelake_sync;
  CREATE TABLE dbo.t(id BIGINT, _partition INTEGER, _offset BIGINT, _source_ts TIMESTAMP, _rescued VARCHAR, _loaded_at TIMESTAMP);
  INSERT INTO dbo.t VALUES
    ('0', '0', '0', '2026-01-01 00:00:00', NULL, '2026-05-01 12:00:00.091'),
    ('1', '0', '1', '2026-01-01 00:00:00', NULL, '2026-05-01 12:00:00.091'),
    ('2', '0', '2', '2026-01-01 00:00:00', NULL, '2026-05-01 12:00:00.091'),
    ('3', '0', '3', '2026-01-01 00:00:00', NULL, '2026-05-01 12:00:00.091'),
    ('4', '0', '4', '2026-01-01 00:00:00', NULL, '2026-05-01 12:00:00.091'),
    ('5', '0', '5', '2026-01-01 00:00:00', NULL, '2026-05-01 12:00:00.091'),
    ('6', '0', '6', '2026-01-01 00:00:00', NULL, '2026-05-01 12:00:00.091'),
    ('7', '0', '7', '2026-01-01 00:00:00', NULL, '2026-05-01 12:00:00.091'),
    ('8', '0', '8', '2026-01-01 00:00:00', NULL, '2026-05-01 12:00:00.091'),
    ('9', '0', '9', '2026-01-01 00:00:00', NULL, '2026-05-01 12:00:00.091');
  CREATE TABLE onelake_sync.checkpoint_dbo_t_31330a99("version" BIGINT, loaded_at TIMESTAMP, progress VARCHAR);
  INSERT INTO onelake_sync.checkpoint_dbo_t_31330a99 VALUES
    ('1', '2026-05-01 12:00:00.091', '{"format":1,"owner":{"connector":"shop","input":"t","mode":"upsert","key":["id"]},"positions":{"0":{"at":"10","last":{"topicId":"dGhlLXNhbWUtdG9waWMhIQ","epoch":0,"deletesSinceMs":1777636800058,"offset":9,"timestampMs":1775044800000,"hash":"148f3a5a470419c7"},"note":{"envelopes":true,"order":{"format":1,"serial":1,"tables":{},"repeats":[]}},"load":"20260501120000_b4d90432173a5572"}},"ledger":{"completeThroughMicros":1767225600000000}}');
  CREATE TABLE onelake_sync.table_marks("name" VARCHAR, "input" VARCHAR, loaded_at TIMESTAMP, complete_through TIMESTAMP, is_gone INTEGER);
  INSERT INTO onelake_sync.table_marks VALUES
    ('dbo.t', 't', '2026-05-01 12:00:00.091', '2026-01-01 00:00:00', '0');
lake: {}
external: {}
