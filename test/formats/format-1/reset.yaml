topic: |
  {"topic":"t","partition":0,"offset":0,"ts":1777636800000,"key":"{\"id\":7}","payload":"{\"before\":null,\"after\":{\"id\":7,\"v\":\"skipped\"},\"source\":{\"connector\":\"postgresql\",\"ts_ms\":1767225600000},\"op\":\"u\",\"ts_ms\":1767225600007}"}
  {"topic":"t","partition":0,"offset":1,"ts":1777636800001,"key":"{\"id\":8}","payload":"{\"before\":null,\"after\":{\"id\":8,\"v\":\"a\"},\"source\":{\"connector\":\"postgresql\",\"ts_ms\":1767225600000},\"op\":\"u\",\"ts_ms\":1767225600007}"}
warehouse: |
  CREATE SCHEMA dbo;
  CREATE SCHEMA onelake_sync;
  CREATE TABLE dbo.t(id BIGINT, v VARCHAR, _op VARCHAR, _partition INTEGER, _offset BIGINT, _rescued VARCHAR, _loaded_at TIMESTAMP);
  INSERT INTO dbo.t VALUES
    ('1', 'former', 'u', '0', '0', NULL, '2026-05-01 12:00:01.246'),
    ('2', 'former', 'u', '0', '1', NULL, '2026-05-01 12:00:01.246'),
    ('8', 'a', 'u', '0', '1', NULL, '2026-05-01 12:00:01.331');
  CREATE TABLE onelake_sync.checkpoint_dbo_t_31330a99("version" BIGINT, loaded_at TIMESTAMP, progress VARCHAR);
  INSERT INTO onelake_sync.checkpoint_dbo_t_31330a99 VALUES
    ('3', '2026-05-01 12:00:01.331', '{"format":1,"owner":{"connector":"shop","input":"t","mode":"append","key":[]},"positions":{"0":{"at":"2","last":{"offset":1,"timestampMs":1777636800001,"hash":"45c1369469f728c7"},"note":{"envelopes":true},"load":"20260501120001_6dd56379fe795f51"}},"ledger":{"starts":{"0":1},"formerTopicUntilMicros":1777636801295000,"reset":"20260501120001_96491188aad444bc","amendment":"20260501120001_96491188aad444bc"}}');
lake:
  Files/onelake-sync/shop/resets/20260501120001_254112a28bc379ee.json: '{"format":1,"input":"t"}'
external: {}
