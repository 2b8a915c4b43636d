topic: |
  {"topic":"t","partition":0,"offset":0,"ts":1767225601000,"key":"{\"id\":1}","payload":"{\"before\":null,\"after\":{\"id\":1,\"v\":\"a\"},\"source\":{\"connector\":\"postgresql\",\"db\":\"shop\",\"table\":\"t\",\"ts_ms\":1767225601000,\"txId\":1,\"lsn\":100,\"sequence\":\"[\\\"50\\\",\\\"100\\\"]\"},\"op\":\"c\",\"ts_ms\":1767225601000}"}
  {"topic":"t","partition":0,"offset":1,"ts":1767225602000,"key":"{\"id\":3}","payload":"{\"before\":null,\"after\":{\"id\":3,\"v\":\"b\"},\"source\":{\"connector\":\"postgresql\",\"db\":\"shop\",\"table\":\"t\",\"ts_ms\":1767225602000,\"txId\":2,\"lsn\":200,\"sequence\":\"[\\\"150\\\",\\\"200\\\"]\"},\"op\":\"c\",\"ts_ms\":1767225602000}"}
  {"topic":"t","partition":0,"offset":2,"ts":1767225603000,"headers":["__debezium.newkey","{\"id\":2}"],"key":"{\"id\":1}","payload":"{\"before\":{\"id\":1,\"v\":\"__debezium_unavailable_value\"},\"after\":null,\"source\":{\"connector\":\"postgresql\",\"db\":\"shop\",\"table\":\"t\",\"ts_ms\":1767225603000,\"txId\":3,\"lsn\":300,\"sequence\":\"[\\\"250\\\",\\\"300\\\"]\"},\"op\":\"d\",\"ts_ms\":1767225603000}"}
  {"topic":"t","partition":0,"offset":3,"ts":1767225604000,"headers":["__debezium.oldkey","{\"id\":3}"],"key":"{\"id\":4}","payload":"{\"before\":null,\"after\":{\"id\":4,\"v\":\"__debezium_unavailable_value\"},\"source\":{\"connector\":\"postgresql\",\"db\":\"shop\",\"table\":\"t\",\"ts_ms\":1767225604000,\"txId\":4,\"lsn\":400,\"sequence\":\"[\\\"350\\\",\\\"400\\\"]\"},\"op\":\"c\",\"ts_ms\":1767225604000}"}
warehouse: |
  CREATE SCHEMA dbo;
  CREATE SCHEMA onelake_sync;
  CREATE TABLE dbo.t(id BIGINT, v VARCHAR, _partition INTEGER, _offset BIGINT, _source_ts TIMESTAMP, _rescued VARCHAR, _loaded_at TIMESTAMP);
  INSERT INTO dbo.t VALUES
    ('3', 'b', '0', '1', '2026-01-01 00:00:02', NULL, '2026-05-01 12:00:02.087'),
    ('4', 'b', '0', '3', '2026-01-01 00:00:04', NULL, '2026-05-01 12:00:02.087');
  CREATE TABLE onelake_sync.checkpoint_dbo_t_31330a99("version" BIGINT, loaded_at TIMESTAMP, progress VARCHAR);
  INSERT INTO onelake_sync.checkpoint_dbo_t_31330a99 VALUES
    ('1', '2026-05-01 12:00:02.087', '{"format":1,"owner":{"connector":"shop","input":"t","mode":"upsert","key":["id"]},"positions":{"0":{"at":"4","last":{"offset":3,"timestampMs":1767225604000,"hash":"fe94ccbd75eacf4e"},"note":{"envelopes":true,"order":{"format":1,"serial":1,"tables":{"first":"shop.t"},"repeats":[["",{"head":{"position":[350,400,0,0,0],"timeMicros":1767225604000000,"sentMs":1767225604000,"timestampMs":1767225604000,"run":0,"firstMark":-379275233,"lastMark":-379275233},"paused":{"position":[250,300,0,0,0],"timeMicros":0,"sentMs":1767225603000,"timestampMs":0,"run":0,"firstMark":0,"lastMark":0},"partitions":{"0":[-379275233,350,400,0,0,0]},"earliestMicros":1767225601000000,"leastLagMs":0,"sendingMs":[0,0]}]]}},"load":"20260501120002_b66ea4c112db17af"}},"ledger":{"keyChange":{"earlyCreates":{"atMicros":1767225604000000,"count":1},"abandoned":["1767225603000000 43"]},"completeThroughMicros":1767225604000000}}');
  CREATE TABLE onelake_sync.table_marks("name" VARCHAR, "input" VARCHAR, loaded_at TIMESTAMP, complete_through TIMESTAMP, is_gone INTEGER);
  INSERT INTO onelake_sync.table_marks VALUES
    ('dbo.t', 't', '2026-05-01 12:00:02.087', '2026-01-01 00:00:04', '0');
lake: {}
external: {}
