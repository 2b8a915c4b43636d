topic: |
  {"topic":"t","partition":0,"offset":0,"key":"{\"id\":1}","payload":"{\"id\":1,\"kind\":\"a\",\"email\":\"kim\",\"card\":\"4\"}"}
  {"topic":"t","partition":0,"offset":1,"key":"{\"id\":1}","payload":"{\"id\":1,\"kind\":\"b\",\"email\":\"lee\"}"}
warehouse: |
  CREATE SCHEMA dbo;
  CREATE SCHEMA onelake_sync;
  CREATE TABLE dbo.t(part VARCHAR, id BIGINT, kind VARCHAR, email VARCHAR, _partition INTEGER, _offset BIGINT, _source_ts TIMESTAMP, _rescued VARCHAR, _loaded_at TIMESTAMP);
  INSERT INTO dbo.t VALUES
    ('a', '1', 'a', '3028e0dabb0a1065519863f98f2637978347898f085b56a02896e21a75894989', '0', '0', NULL, NULL, '2027-01-04 17:14:36.902'),
    ('b', '1', 'b', 'd7b2726bfb6857d9d466433490c46a03ce622ae8efc191297bf17a8db4ec1c34', '0', '1', NULL, NULL, '2027-01-04 17:14:37.405');
  CREATE TABLE onelake_sync.checkpoint_dbo_t_31330a99("version" BIGINT, loaded_at TIMESTAMP, progress VARCHAR);
  INSERT INTO onelake_sync.checkpoint_dbo_t_31330a99 VALUES
    ('2', '2027-01-04 17:14:37.405', '{"format":1,"owner":{"connector":"shop","input":"several inputs, with addColumns","mode":"upsert","key":["id","part"]},"positions":{},"ledger":{"parts":[{"scope":{"part":"a"},"checkpoint":{"version":1,"loadedAtMicros":1799082876902000,"owner":{"connector":"shop","input":"t/a","mode":"upsert","key":["id"]},"positions":{"0":{"at":"2","load":"20270104171436_1e893859b2e5fba8","encrypted":"bef8a8bb6c6ac27e.3vSNecxD4g4yJUA+.5HFhLOuIm8dllA61LLEwneS66E1Z7dr+H3l3BrkzNrKD1t1sxE+tU+NncHv8rtEMc7dAnksmP4XV1riYk75S5VurjuCAMWfYZ3W6TNnEp0XOQX0jCQi36n1hOb0sAplGUPkdHgK4DNwF7Q/wiWRSq7oihb4dVA==.8ZdQSfvYavgUn5z//jwXsw=="}},"ledger":{"shaping":{"exclude":["card"],"hash":["email"],"rename":{},"addColumns":{"part":"a"},"hashKeyId":"bef8a8bb6c6ac27e","seen":["email","card"],"stale":[]}}}},{"scope":{"part":"b"},"checkpoint":{"version":1,"loadedAtMicros":1799082877405000,"owner":{"connector":"shop","input":"t/b","mode":"upsert","key":["id"]},"positions":{"0":{"at":"2","load":"20270104171436_4337c581659ff3a4","encrypted":"bef8a8bb6c6ac27e.eH23JbT2VNF5vVnh.2zXrHiRYGmw/16FtSkDf/GnmlFiBhCJZAfPmeVfemBYNMLKAQ0k4Wv3YKuBzfzvVdAQvtZ7SZejlYU94PD0KsaE5gOa+7UM4XiP/Nhb5uIwjDazurGIyxh+qsXaqTOYVM5ghM/Rlc6eogUtjJndNP4SAiPe4fQ==.pHrBDGghi/ktPzUKlLPIFA=="}},"ledger":{"shaping":{"exclude":["card"],"hash":["email"],"rename":{},"addColumns":{"part":"b"},"hashKeyId":"bef8a8bb6c6ac27e","seen":["email"],"stale":[]}}}}]}}');
  CREATE TABLE onelake_sync.table_marks("name" VARCHAR, "input" VARCHAR, loaded_at TIMESTAMP, complete_through TIMESTAMP, is_gone INTEGER);
  INSERT INTO onelake_sync.table_marks VALUES
    ('dbo.t', 't/a', '2027-01-04 17:14:36.902', NULL, '0'),
    ('dbo.t', 't/b', '2027-01-04 17:14:37.405', NULL, '0');
lake:
  Files/onelake-sync/shop/routes/t/3e23e8160039594a.json: |
    {"format":1,"route":"b","routeBy":"kind"}
  Files/onelake-sync/shop/routes/t/ca978112ca1bbdca.json: |
    {"format":1,"route":"a","routeBy":"kind"}
external: {}
