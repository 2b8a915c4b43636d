topic: |
  {"topic":"t","partition":0,"offset":0,"ts":1777636800000,"key":"{\"id\":1}","payload":"{\"before\":null,\"after\":{\"id\":1,\"v\":\"a\"},\"source\":{\"connector\":\"postgresql\",\"ts_ms\":1767225600000},\"op\":\"u\",\"ts_ms\":1767225600007}"}
  {"topic":"t","partition":1,"offset":0,"ts":1777636800000,"key":"{\"id\":2}","payload":"{\"before\":null,\"after\":{\"id\":2,\"v\":\"b\"},\"source\":{\"connector\":\"postgresql\",\"ts_ms\":1767225600000},\"op\":\"u\",\"ts_ms\":1767225600007}"}
  {"topic":"t","partition":0,"offset":1,"key":null,"payload":"{\"before\":null,\"after\":null,\"source\":{\"connector\":\"postgresql\",\"ts_ms\":1767225600000},\"op\":\"t\",\"ts_ms\":1767225600007}"}
warehouse: |
  CREATE SCHEMA dbo;
  CREATE SCHEMA onelake_sync;
  CREATE TABLE dbo.t(id BIGINT, v VARCHAR, _partition INTEGER, _offset BIGINT, _rescued VARCHAR, _loaded_at TIMESTAMP);
  INSERT INTO dbo.t VALUES
    ('1', 'a', '0', '0', NULL, '2026-05-01 12:00:01.077'),
    ('2', 'b', '1', '0', NULL, '2026-05-01 12:00:01.077');
  CREATE TABLE onelake_sync.checkpoint_dbo_t_31330a99("version" BIGINT, loaded_at TIMESTAMP, progress VARCHAR);
  INSERT INTO onelake_sync.checkpoint_dbo_t_31330a99 VALUES
    ('1', '2026-05-01 12:00:01.077', '{"format":1,"owner":{"connector":"shop","input":"t","mode":"upsert","key":["id"]},"positions":{"0":{"at":"1","last":{"offset":0,"timestampMs":1777636800000,"hash":"037c92141f15be97"},"note":{"envelopes":true},"load":"20260501120001_c9e3eb308c8d3ede"},"1":{"at":"1","last":{"offset":0,"timestampMs":1777636800000,"hash":"9e7e6545a4a4e702"},"note":{"envelopes":true},"load":"20260501120001_c9e3eb308c8d3ede"}}}');
lake:
  Files/onelake-sync/shop/stops/dbo.t.json: |
    {"format":1,"code":"TRUNCATE_UNORDERED","message":"The source table was truncated (partition 0, offset 1), and with 2 partitions nothing says which changes came before that. To go on, run onelake-sync reset FILE dbo.t --from 1970-01-01T00:00:00.001Z --discard-rows, and take a new snapshot.","stoppedAtMs":1777636801143,"progress":"e161ea72"}
external: {}
