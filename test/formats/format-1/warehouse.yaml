topic: |
  {"topic":"t","partition":0,"offset":0,"ts":1777636800000,"key":"{\"id\":1}","payload":"{\"before\":null,\"after\":{\"id\":1,\"v\":\"a\"},\"source\":{\"connector\":\"postgresql\",\"ts_ms\":1767225600000},\"op\":\"u\",\"ts_ms\":1767225600007}"}
  {"topic":"t","partition":1,"offset":0,"ts":1777636800000,"key":"{\"id\":2}","payload":"{\"before\":null,\"after\":{\"id\":2,\"v\":\"b\"},\"source\":{\"connector\":\"postgresql\",\"ts_ms\":1767225600000},\"op\":\"u\",\"ts_ms\":1767225600007}"}
  {"topic":"t","partition":0,"offset":1,"key":"{\"id\":1}","payload":"{\"before\":{\"id\":1},\"after\":null,\"source\":{\"connector\":\"postgresql\",\"ts_ms\":1767225600000},\"op\":\"d\",\"ts_ms\":1767225600007}"}
warehouse: |
  CREATE SCHEMA dbo;
  CREATE SCHEMA onelake_sync;
  CREATE TABLE dbo.t(id BIGINT, v VARCHAR, _op VARCHAR, _partition INTEGER, _offset BIGINT, _rescued VARCHAR, _loaded_at TIMESTAMP);
  INSERT INTO dbo.t VALUES
    ('1', 'a', 'u', '0', '0', NULL, '2026-05-01 12:00:00.155'),
    ('1', NULL, 'd', '0', '1', NULL, '2026-05-01 12:00:00.155'),
    ('2', 'b', 'u', '1', '0', NULL, '2026-05-01 12:00:00.155');
  CREATE TABLE onelake_sync.checkpoint_dbo_t_31330a99("version" BIGINT, loaded_at TIMESTAMP, progress VARCHAR);
  INSERT INTO onelake_sync.checkpoint_dbo_t_31330a99 VALUES
    ('1', '2026-05-01 12:00:00.155', '{"format":1,"owner":{"connector":"shop","input":"t","mode":"append","key":[]},"positions":{"0":{"at":"2","last":{"offset":1,"timestampMs":0,"hash":"037c9214bce84c58"},"note":{"envelopes":true,"deleted":"037c9214eef74cc3"},"load":"20260501120000_6986a359aa02cb7b"},"1":{"at":"1","last":{"offset":0,"timestampMs":1777636800000,"hash":"9e7e6545a4a4e702"},"note":{"envelopes":true},"load":"20260501120000_6986a359aa02cb7b"}}}');
lake: {}
external: {}
