topic: |
  {"topic":"t","partition":0,"offset":0,"key":"{\"id\":1}","payload":"{\"schema\":{\"type\":\"struct\",\"name\":\"test.Envelope\",\"fields\":[{\"optional\":true,\"type\":\"struct\",\"name\":\"test.Value\",\"fields\":[{\"optional\":true,\"type\":\"int64\",\"field\":\"id\"},{\"optional\":true,\"type\":\"int32\",\"name\":\"io.debezium.time.Date\",\"field\":\"v\"}],\"field\":\"before\"},{\"optional\":true,\"type\":\"struct\",\"name\":\"test.Value\",\"fields\":[{\"optional\":true,\"type\":\"int64\",\"field\":\"id\"},{\"optional\":true,\"type\":\"int32\",\"name\":\"io.debezium.time.Date\",\"field\":\"v\"}],\"field\":\"after\"},{\"optional\":true,\"type\":\"struct\",\"name\":\"test.Source\",\"fields\":[{\"optional\":true,\"type\":\"string\",\"field\":\"connector\"},{\"optional\":true,\"type\":\"int64\",\"field\":\"ts_ms\"}],\"field\":\"source\"},{\"optional\":true,\"type\":\"string\",\"field\":\"op\"},{\"optional\":true,\"type\":\"int64\",\"field\":\"ts_ms\"}]},\"payload\":{\"before\":null,\"after\":{\"id\":1,\"v\":1},\"source\":{\"connector\":\"postgresql\",\"ts_ms\":1767225600000},\"op\":\"c\",\"ts_ms\":1767225600007}}"}
  {"topic":"t","partition":0,"offset":1,"key":"{\"id\":2}","payload":"{\"schema\":{\"type\":\"struct\",\"name\":\"test.Envelope\",\"fields\":[{\"optional\":true,\"type\":\"struct\",\"name\":\"test.Value\",\"fields\":[{\"optional\":true,\"type\":\"int64\",\"field\":\"id\"},{\"optional\":true,\"type\":\"string\",\"field\":\"v\"}],\"field\":\"before\"},{\"optional\":true,\"type\":\"struct\",\"name\":\"test.Value\",\"fields\":[{\"optional\":true,\"type\":\"int64\",\"field\":\"id\"},{\"optional\":true,\"type\":\"string\",\"field\":\"v\"}],\"field\":\"after\"},{\"optional\":true,\"type\":\"struct\",\"name\":\"test.Source\",\"fields\":[{\"optional\":true,\"type\":\"string\",\"field\":\"connector\"},{\"optional\":true,\"type\":\"int64\",\"field\":\"ts_ms\"}],\"field\":\"source\"},{\"optional\":true,\"type\":\"string\",\"field\":\"op\"},{\"optional\":true,\"type\":\"int64\",\"field\":\"ts_ms\"}]},\"payload\":{\"before\":null,\"after\":{\"id\":2,\"v\":\"soon\"},\"source\":{\"connector\":\"postgresql\",\"ts_ms\":1767225600000},\"op\":\"c\",\"ts_ms\":1767225600007}}"}
warehouse: |
  CREATE SCHEMA dbo;
  CREATE SCHEMA onelake_sync;
  CREATE TABLE dbo.t(id BIGINT, v VARCHAR, _partition INTEGER, _offset BIGINT, _source_ts TIMESTAMP, _rescued VARCHAR, _loaded_at TIMESTAMP);
  INSERT INTO dbo.t VALUES
    ('1', '1970-01-02', '0', '0', '2026-01-01 00:00:00', NULL, '2026-05-01 12:00:02.191'),
    ('2', 'soon', '0', '1', '2026-01-01 00:00:00', NULL, '2026-05-01 12:00:02.232');
  CREATE TABLE onelake_sync.checkpoint_dbo_t_31330a99("version" BIGINT, loaded_at TIMESTAMP, progress VARCHAR);
  INSERT INTO onelake_sync.checkpoint_dbo_t_31330a99 VALUES
    ('3', '2026-05-01 12:00:02.232', '{"format":1,"owner":{"connector":"shop","input":"t","mode":"upsert","key":["id"]},"positions":{"0":{"at":"2","last":{"offset":1,"timestampMs":0,"hash":"9e7e6545fc27e3df"},"note":{"envelopes":true,"order":{"format":1,"serial":2,"tables":{},"repeats":[]}},"load":"20260501120002_f67f1a9487d60894"}},"ledger":{"sourceSchema":{"current":["id","v"],"dropped":[]},"completeThroughMicros":1767225600000000,"spelledAs":{"v":{"kind":"date"}}}}');
  CREATE TABLE onelake_sync.table_marks("name" VARCHAR, "input" VARCHAR, loaded_at TIMESTAMP, complete_through TIMESTAMP, is_gone INTEGER);
  INSERT INTO onelake_sync.table_marks VALUES
    ('dbo.t', 't', '2026-05-01 12:00:02.191', '2026-01-01 00:00:00', '0'),
    ('dbo.t', 't', '2026-05-01 12:00:02.232', '2026-01-01 00:00:00', '0');
lake: {}
external: {}
