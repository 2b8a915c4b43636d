topic: |
  {"topic":"t","partition":0,"offset":0,"key":"{\"id\":1}","payload":"{\"schema\":{\"type\":\"struct\",\"name\":\"test.Envelope\",\"fields\":[{\"optional\":true,\"type\":\"struct\",\"name\":\"test.Value\",\"fields\":[{\"optional\":true,\"type\":\"int32\",\"name\":\"io.debezium.time.Date\",\"field\":\"id\"}],\"field\":\"before\"},{\"optional\":true,\"type\":\"struct\",\"name\":\"test.Value\",\"fields\":[{\"optional\":true,\"type\":\"int32\",\"name\":\"io.debezium.time.Date\",\"field\":\"id\"}],\"field\":\"after\"},{\"optional\":true,\"type\":\"struct\",\"name\":\"test.Source\",\"fields\":[{\"optional\":true,\"type\":\"string\",\"field\":\"connector\"},{\"optional\":true,\"type\":\"int64\",\"field\":\"ts_ms\"}],\"field\":\"source\"},{\"optional\":true,\"type\":\"string\",\"field\":\"op\"},{\"optional\":true,\"type\":\"int64\",\"field\":\"ts_ms\"}]},\"payload\":{\"before\":null,\"after\":{\"id\":1},\"source\":{\"connector\":\"postgresql\",\"ts_ms\":1767225600000},\"op\":\"c\",\"ts_ms\":1767225600007}}"}
warehouse: |
  CREATE SCHEMA dbo;
  CREATE SCHEMA onelake_sync;
  CREATE TABLE dbo.t(id DATE, _partition INTEGER, _offset BIGINT, _source_ts TIMESTAMP, _rescued VARCHAR, _loaded_at TIMESTAMP);
  INSERT INTO dbo.t VALUES
    ('1970-01-02', '0', '0', '2026-01-01 00:00:00', NULL, '2026-05-01 12:00:02.307');
  CREATE TABLE onelake_sync.checkpoint_dbo_t_31330a99("version" BIGINT, loaded_at TIMESTAMP, progress VARCHAR);
  INSERT INTO onelake_sync.checkpoint_dbo_t_31330a99 VALUES
    ('1', '2026-05-01 12:00:02.307', '{"format":1,"owner":{"connector":"shop","input":"t","mode":"upsert","key":["id"]},"positions":{"0":{"at":"1","last":{"offset":0,"timestampMs":0,"hash":"037c9214a06870c8"},"note":{"envelopes":true,"keyShapes":{"id":{"kind":"int32","meaning":"io.debezium.time.Date","names":[],"children":[],"size":0}},"order":{"format":1,"serial":1,"tables":{},"repeats":[]}},"load":"20260501120002_554d223b0cbceceb"}},"ledger":{"sourceSchema":{"current":["id"],"dropped":[]},"completeThroughMicros":1767225600000000}}');
  CREATE TABLE onelake_sync.table_marks("name" VARCHAR, "input" VARCHAR, loaded_at TIMESTAMP, complete_through TIMESTAMP, is_gone INTEGER);
  INSERT INTO onelake_sync.table_marks VALUES
    ('dbo.t', 't', '2026-05-01 12:00:02.307', '2026-01-01 00:00:00', '0');
lake: {}
external: {}
