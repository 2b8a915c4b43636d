topic: |
  {"topic":"t","partition":0,"offset":0,"ts":1767225601000,"key":"{\"id\":1}","payload":"{\"before\":null,\"after\":{\"id\":1,\"v\":\"a\"},\"source\":{\"connector\":\"postgresql\",\"db\":\"shop\",\"table\":\"t\",\"ts_ms\":1767225601000,\"txId\":1,\"lsn\":100,\"sequence\":\"[\\\"50\\\",\\\"100\\\"]\"},\"op\":\"c\",\"ts_ms\":1767225601000}"}
  {"topic":"t","partition":0,"offset":1,"ts":1767225602000,"key":"{\"id\":1}","payload":"{\"before\":null,\"after\":{\"id\":1,\"v\":\"b\"},\"source\":{\"connector\":\"postgresql\",\"db\":\"shop\",\"table\":\"t\",\"ts_ms\":1767225602000,\"txId\":2,\"lsn\":200,\"sequence\":\"[\\\"150\\\",\\\"200\\\"]\"},\"op\":\"u\",\"ts_ms\":1767225602000}"}
warehouse: |
  CREATE SCHEMA dbo;
  CREATE SCHEMA onelake_sync;
  CREATE TABLE dbo.t(id BIGINT, v VARCHAR, _partition INTEGER, _offset BIGINT, _source_ts TIMESTAMP, _rescued VARCHAR, _loaded_at TIMESTAMP);
  INSERT INTO dbo.t VALUES
    ('1', 'b', '0', '1', '2026-01-01 00:00:02', NULL, '2026-05-01 12:00:01.444');
  CREATE TABLE dbo.u(id BIGINT, v VARCHAR, _partition INTEGER, _offset BIGINT, _source_ts TIMESTAMP, _rescued VARCHAR, _valid_from TIMESTAMP, _valid_to TIMESTAMP, _loaded_at TIMESTAMP);
  INSERT INTO dbo.u VALUES
    ('1', 'b', '0', '1', '2026-01-01 00:00:02', NULL, '2026-01-01 00:00:02', NULL, '2026-05-01 12:00:01.56');
  CREATE TABLE onelake_sync.checkpoint_dbo_t_31330a99("version" BIGINT, loaded_at TIMESTAMP, progress VARCHAR);
  INSERT INTO onelake_sync.checkpoint_dbo_t_31330a99 VALUES
    ('2', '2026-05-01 12:00:01.499', '{"format":1,"owner":{"connector":"shop","input":"t","mode":"upsert","key":["id"]},"positions":{"0":{"at":"2","last":{"offset":1,"timestampMs":1767225602000,"hash":"037c92149e28ab0a"},"note":{"envelopes":true,"order":{"serial":1,"tables":{"first":"shop.t"},"repeats":[["",{"head":{"position":[150,200,0,0,0],"timeMicros":1767225602000000,"sentMs":1767225602000,"timestampMs":1767225602000,"run":0,"firstMark":427727188,"lastMark":427727188},"paused":{"position":[50,100,0,0,0],"timeMicros":0,"sentMs":1767225601000,"timestampMs":0,"run":0,"firstMark":0,"lastMark":0},"partitions":{"0":[427727188,150,200,0,0,0]},"earliestMicros":1767225601000000,"leastLagMs":0,"sendingMs":[0,0]}]]}},"load":"20260501120001_06d409176b57b368"}},"ledger":{"completeThroughMicros":1767225602000000,"pausedAtMicros":1777636801499000,"altering":{"columns":[],"removed":[],"keepsPause":false},"amendment":"20260501120001_242c01bf11a96a82"}}');
  CREATE TABLE onelake_sync.checkpoint_dbo_u_6f813bd6("version" BIGINT, loaded_at TIMESTAMP, progress VARCHAR);
  INSERT INTO onelake_sync.checkpoint_dbo_u_6f813bd6 VALUES
    ('1', '2026-05-01 12:00:01.56', '{"format":1,"owner":{"connector":"shop","input":"t","mode":"history","key":["id"]},"positions":{"0":{"at":"2","last":{"offset":1,"timestampMs":1767225602000,"hash":"037c92149e28ab0a"},"note":{"envelopes":true,"order":{"serial":1,"tables":{"first":"shop.t"},"repeats":[["",{"head":{"position":[150,200,0,0,0],"timeMicros":1767225602000000,"sentMs":1767225602000,"timestampMs":1767225602000,"run":0,"firstMark":427727188,"lastMark":427727188},"paused":{"position":[50,100,0,0,0],"timeMicros":0,"sentMs":1767225601000,"timestampMs":0,"run":0,"firstMark":0,"lastMark":0},"partitions":{"0":[427727188,150,200,0,0,0]},"earliestMicros":1767225601000000,"leastLagMs":0,"sendingMs":[0,0]}]]}},"load":"20260501120001_b97ec6e339847ca1"}},"ledger":{"completeThroughMicros":1767225602000000,"pausedAtMicros":1777636801499000,"altering":{"columns":[],"removed":[],"isRewritten":true,"keepsPause":false},"amendment":"20260501120001_b97ec6e339847ca1","reset":"20260501120001_b97ec6e339847ca1","modeSince":{"0":2},"formerNames":[{"connector":"shop","table":{"schema":"dbo","name":"t"}}]}}');
  CREATE TABLE onelake_sync.table_marks("name" VARCHAR, "input" VARCHAR, loaded_at TIMESTAMP, complete_through TIMESTAMP, is_gone INTEGER);
  INSERT INTO onelake_sync.table_marks VALUES
    ('dbo.t', 't', '2026-05-01 12:00:01.444', '2026-01-01 00:00:02', '0'),
    ('dbo.t', 't', '2026-05-01 12:00:01.499001', '2026-01-01 00:00:02', '1');
lake:
  Files/onelake-sync/shop/resets/20260501120001_16e3c26b076e4ab1.json: '{"format":1,"input":"t"}'
external: {}
