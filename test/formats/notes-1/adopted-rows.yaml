topic: |
  {"topic":"t","partition":0,"offset":0,"ts":1767225601000,"key":"{\"id\":2}","payload":"{\"before\":null,\"after\":{\"id\":2,\"v\":\"a\"},\"source\":{\"connector\":\"postgresql\",\"db\":\"shop\",\"table\":\"t\",\"ts_ms\":1767225601000,\"txId\":1,\"lsn\":100,\"sequence\":\"[\\\"50\\\",\\\"100\\\"]\"},\"op\":\"c\",\"ts_ms\":1767225601000}"}
warehouse: |
  CREATE SCHEMA dbo;
  CREATE SCHEMA onelake_sync;
  CREATE TABLE dbo.t(id BIGINT, v VARCHAR, _deleted BOOLEAN, _partition INTEGER, _offset BIGINT, _source_ts TIMESTAMP, _rescued VARCHAR, _loaded_at TIMESTAMP);
  INSERT INTO dbo.t VALUES
    ('1', 'own', 'false', NULL, NULL, NULL, NULL, '2026-05-01 12:00:02.424'),
    ('2', 'a', 'false', '0', '0', '2026-01-01 00:00:01', NULL, '2026-05-01 12:00:02.424');
  CREATE TABLE onelake_sync.checkpoint_dbo_t_31330a99("version" BIGINT, loaded_at TIMESTAMP, progress VARCHAR);
  INSERT INTO onelake_sync.checkpoint_dbo_t_31330a99 VALUES
    ('1', '2026-05-01 12:00:02.424', '{"format":1,"owner":{"connector":"shop","input":"t","mode":"soft-delete","key":["id"]},"positions":{"0":{"at":"1","last":{"offset":0,"timestampMs":1767225601000,"hash":"9e7e6545550b8217"},"note":{"envelopes":true,"order":{"format":1,"serial":1,"tables":{"first":"shop.t"},"repeats":[["",{"head":{"position":[50,100,0,0,0],"timeMicros":1767225601000000,"sentMs":1767225601000,"timestampMs":1767225601000,"run":0,"firstMark":-485118723,"lastMark":-485118723},"paused":{"position":[0,0,0,0,0],"timeMicros":0,"sentMs":1767225600000,"timestampMs":0,"run":0,"firstMark":0,"lastMark":0},"partitions":{"0":[-485118723,50,100,0,0,0]},"earliestMicros":1767225601000000,"leastLagMs":0,"sendingMs":[0,0]}]]}},"load":"20260501120002_014a6a36c43e9ac4"}},"ledger":{"marksAdoptedRows":true,"completeThroughMicros":1767225601000000}}');
  CREATE TABLE onelake_sync.table_marks("name" VARCHAR, "input" VARCHAR, loaded_at TIMESTAMP, complete_through TIMESTAMP, is_gone INTEGER);
  INSERT INTO onelake_sync.table_marks VALUES
    ('dbo.t', 't', '2026-05-01 12:00:02.424', '2026-01-01 00:00:01', '0');
lake: {}
external: {}
