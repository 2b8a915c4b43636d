topic: |
  {"topic":"t","partition":0,"offset":0,"ts":1767225601000,"key":"{\"id\":1}","payload":"{\"before\":null,\"after\":{\"id\":1,\"v\":\"old\"},\"source\":{\"connector\":\"postgresql\",\"name\":\"shop\",\"db\":\"shop\",\"schema\":\"public\",\"table\":\"t\",\"ts_ms\":1767225601000,\"lsn\":100,\"sequence\":\"[\\\"50\\\",\\\"100\\\"]\"},\"op\":\"c\",\"ts_ms\":1767225601000}"}
  {"topic":"t","partition":0,"offset":1,"ts":1767225608000,"key":"{\"id\":2}","payload":"{\"before\":null,\"after\":{\"id\":2,\"v\":\"erased\"},\"source\":{\"connector\":\"postgresql\",\"name\":\"shop\",\"db\":\"shop\",\"schema\":\"public\",\"table\":\"t\",\"ts_ms\":1767225608000,\"lsn\":800,\"sequence\":\"[\\\"750\\\",\\\"800\\\"]\"},\"op\":\"c\",\"ts_ms\":1767225608000}"}
  {"topic":"t","partition":0,"offset":2,"ts":1767225609000,"key":"{\"id\":3}","payload":"{\"before\":null,\"after\":{\"id\":3,\"v\":\"kept\"},\"source\":{\"connector\":\"postgresql\",\"name\":\"shop\",\"db\":\"shop\",\"schema\":\"public\",\"table\":\"t\",\"ts_ms\":1767225609000,\"lsn\":900,\"sequence\":\"[\\\"850\\\",\\\"900\\\"]\"},\"op\":\"c\",\"ts_ms\":1767225609000}"}
warehouse: |
  CREATE SCHEMA dbo;
  CREATE SCHEMA onelake_sync;
  CREATE TABLE dbo.t(id BIGINT, v VARCHAR, _partition INTEGER, _offset BIGINT, _source_ts TIMESTAMP, _rescued VARCHAR, _loaded_at TIMESTAMP);
  INSERT INTO dbo.t VALUES
    ('3', 'kept', '0', '2', '2026-01-01 00:00:09', NULL, '2026-05-01 12:00:02.87');
  CREATE TABLE onelake_sync.checkpoint_dbo_t_31330a99("version" BIGINT, loaded_at TIMESTAMP, progress VARCHAR);
  INSERT INTO onelake_sync.checkpoint_dbo_t_31330a99 VALUES
    ('3', '2026-05-01 12:00:03.363', '{"format":1,"owner":{"connector":"shop","input":"t","mode":"upsert","key":["id"]},"positions":{"0":{"at":"3","last":{"offset":2,"timestampMs":1767225609000,"hash":"a22883e96cd338b6"},"note":{"envelopes":true,"order":{"serial":1,"tables":{"first":"shop.public.t"},"repeats":[["shop",{"head":{"position":[850,900,0,0,0],"timeMicros":1767225609000000,"sentMs":1767225609000,"run":0},"latestMicros":1767225609000000,"partitions":{"0":{"position":[850,900,0,0,0],"op":99,"keyHash":1720081408}}}]]}},"load":"20260501120002_e34c4d78932e586e"}},"ledger":{"completeThroughMicros":1767225609000000,"edits":[{"format":1,"file":"Files/onelake-sync/shop/edits/20260501120003_128d38c7bf956ce9.parquet","positions":{"0":3},"atMicros":1777636803118000,"asOfMicros":1767225605000000}],"amendment":"20260501120003_e9f346b6aecacb61","erased":{"salt":"06f9cbb2ed7729dae7dfc207","keys":[{"columns":["id"],"digests":["7d3bb4599c90e17d90e9"]}]}}}');
  CREATE TABLE onelake_sync.table_marks("name" VARCHAR, "input" VARCHAR, loaded_at TIMESTAMP, complete_through TIMESTAMP, is_gone INTEGER);
  INSERT INTO onelake_sync.table_marks VALUES
    ('dbo.t', 't', '2026-05-01 12:00:02.87', '2026-01-01 00:00:09', '0');
lake:
  Files/onelake-sync/shop/edits/20260501120003_128d38c7bf956ce9.parquet: !!binary |-
    UEFSMRUAFVQVWCwVAhUAFQYVBgAA8BsCAAAAAgEgAAAAOGIyYmUzMmM3ZGY1OGFmNWNiMDBkNmM0M2YwODA1YTgVABUOFRAsFQIV
    ABUGFQYAAHACAAAAAgEBFQIZPDUAGA1kdWNrZGJfc2NoZW1hFQQAFQwlAhgGZGlnZXN0JQAAFQAlAhgHcmVtb3ZlZAAWAhkcGSwm
    ABwVDBkVABkYBmRpZ2VzdBUOFgIWdhZ6Jgg8GCA4YjJiZTMyYzdkZjU4YWY1Y2IwMGQ2YzQzZjA4MDVhOBggOGIyYmUzMmM3ZGY1
    OGFmNWNiMDBkNmM0M2YwODA1YTgWACggOGIyYmUzMmM3ZGY1OGFmNWNiMDBkNmM0M2YwODA1YTgYIDhiMmJlMzJjN2RmNThhZjVj
    YjAwZDZjNDNmMDgwNWE4EREAAAAmABwVABkVABkYB3JlbW92ZWQVDhYCFjAWMiaCATwYAQEYAQEWACgBARgBARERAAAAFqYBFgIm
    CBasAQAoKER1Y2tEQiB2ZXJzaW9uIHYxLjUuNiAoYnVpbGQgMDY5Y2M5ZjliNSkZLBwAABwAAABVAQAAUEFSMQ==
external: {}
