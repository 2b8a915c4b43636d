topic: |
  {"topic":"t","partition":0,"offset":0,"ts":1767225601000,"key":"{\"id\":1}","payload":"{\"before\":null,\"after\":{\"id\":1,\"v\":\"a\"},\"source\":{\"connector\":\"postgresql\",\"db\":\"shop\",\"table\":\"t\",\"ts_ms\":1767225601000,\"txId\":1,\"lsn\":100,\"sequence\":\"[\\\"50\\\",\\\"100\\\"]\",\"snapshot\":\"first\"},\"op\":\"r\",\"ts_ms\":1767225601000}"}
  {"topic":"t","partition":0,"offset":1,"ts":1767225601000,"key":"{\"id\":2}","payload":"{\"before\":null,\"after\":{\"id\":2,\"v\":\"a\"},\"source\":{\"connector\":\"postgresql\",\"db\":\"shop\",\"table\":\"t\",\"ts_ms\":1767225601000,\"txId\":1,\"lsn\":100,\"sequence\":\"[\\\"50\\\",\\\"100\\\"]\",\"snapshot\":\"true\"},\"op\":\"r\",\"ts_ms\":1767225601000}"}
  {"topic":"t","partition":0,"offset":2,"ts":1767225601000,"key":"{\"id\":3}","payload":"{\"before\":null,\"after\":{\"id\":3,\"v\":\"a\"},\"source\":{\"connector\":\"postgresql\",\"db\":\"shop\",\"table\":\"t\",\"ts_ms\":1767225601000,\"txId\":1,\"lsn\":100,\"sequence\":\"[\\\"50\\\",\\\"100\\\"]\",\"snapshot\":\"last\"},\"op\":\"r\",\"ts_ms\":1767225601000}"}
  {"topic":"t","partition":0,"offset":3,"ts":1767225605000,"key":"{\"id\":1}","payload":"{\"before\":null,\"after\":{\"id\":1,\"v\":\"b\"},\"source\":{\"connector\":\"postgresql\",\"db\":\"shop\",\"table\":\"t\",\"ts_ms\":1767225605000,\"txId\":5,\"lsn\":500,\"sequence\":\"[\\\"450\\\",\\\"500\\\"]\",\"snapshot\":\"first\"},\"op\":\"r\",\"ts_ms\":1767225605000}"}
warehouse: |
  CREATE SCHEMA dbo;
  CREATE SCHEMA onelake_sync;
  CREATE TABLE dbo.t(id BIGINT, v VARCHAR, _partition INTEGER, _offset BIGINT, _source_ts TIMESTAMP, _rescued VARCHAR, _loaded_at TIMESTAMP);
  INSERT INTO dbo.t VALUES
    ('1', 'b', '0', '3', '2026-01-01 00:00:05', NULL, '2026-05-01 12:00:02.597'),
    ('2', 'a', '0', '1', '2026-01-01 00:00:01', NULL, '2026-05-01 12:00:02.597'),
    ('3', 'a', '0', '2', '2026-01-01 00:00:01', NULL, '2026-05-01 12:00:02.597');
  CREATE TABLE onelake_sync.checkpoint_dbo_t_31330a99("version" BIGINT, loaded_at TIMESTAMP, progress VARCHAR);
  INSERT INTO onelake_sync.checkpoint_dbo_t_31330a99 VALUES
    ('1', '2026-05-01 12:00:02.597', '{"format":1,"owner":{"connector":"shop","input":"t","mode":"upsert","key":["id"]},"positions":{"0":{"at":"4","last":{"offset":3,"timestampMs":1767225605000,"hash":"037c9214990f0f2d"},"note":{"envelopes":true,"order":{"serial":1,"tables":{"first":"shop.t"},"repeats":[]}},"load":"20260501120002_16e2e622032b29cd"}},"ledger":{"completeThroughMicros":1767225601000000,"snapshot":{"sinceMicros":1767225605000000,"untilMicros":1767225605000000,"firstOffsets":{"0":3},"tables":["t"],"isLater":true,"hasFirstRow":true,"hasEnded":false}}}');
  CREATE TABLE onelake_sync.table_marks("name" VARCHAR, "input" VARCHAR, loaded_at TIMESTAMP, complete_through TIMESTAMP, is_gone INTEGER);
  INSERT INTO onelake_sync.table_marks VALUES
    ('dbo.t', 't', '2026-05-01 12:00:02.597', '2026-01-01 00:00:01', '0');
lake: {}
external: {}
