topic: ''
warehouse: |
  CREATE SCHEMA dbo;
  CREATE SCHEMA onelake_sync;
  CREATE TABLE dbo."copy"(id BIGINT, note VARCHAR, _rescued VARCHAR, _loaded_at TIMESTAMP);
  INSERT INTO dbo.copy VALUES
    ('1', 'a', NULL, '2026-05-01 12:00:12.798'),
    ('2', 'b', NULL, '2026-05-01 12:00:12.798');
  CREATE TABLE onelake_sync.checkpoint_dbo_copy_56b99526("version" BIGINT, loaded_at TIMESTAMP, progress VARCHAR);
  INSERT INTO onelake_sync.checkpoint_dbo_copy_56b99526 VALUES
    ('1', '2026-05-01 12:00:12.798', '{"format":1,"owner":{"connector":"shop","input":"sync:copy","mode":"upsert","key":["id"]},"positions":{"sync":{"at":"1","load":"20260501120012_90604267991453f1"}}}');
lake:
  Files/onelake-sync/shop/_cursors/sync.copy.c-2d51d67f6e2b532d/000000000001-19da52ea-a693-4843-afd0-9800e55a55bf.parquet:
    !!binary |-
    UEFSMRUAFWwVRiwVBBUAFQYVBgAANnQCAAAABAEUAAAAZWYwNmYxYjFmNzRmNmMzNjQ1MGReGAAVABVMFVAsFQQVABUGFQYAACaU
    AgAAAAQBlsd79uuM/T2CksXa7yH3XOfZrdWIbReteEC4MzfL/aEVAhk8NQAYDWR1Y2tkYl9zY2hlbWEVBAAVDCUCGARwYXJ0JQAA
    FQ4VIBUCGAVwcmludGzsAAAAFgQZHBksJgAcFQwZFQAZGARwYXJ0FQIWBBaOARZoJgg8GBRlZjA2ZjFiMWY3NGY2YzM2NDUwZBgU
    ZWYwNmYxYjFmNzRmNmMzNjQ1MGQWACgUZWYwNmYxYjFmNzRmNmMzNjQ1MGQYFGVmMDZmMWIxZjc0ZjZjMzY0NTBkEREAAAAmABwV
    DhkVABkYBXByaW50FQIWBBZuFnImcDwYEOfZrdWIbReteEC4MzfL/aEYEJbHe/brjP09gpLF2u8h91wWACgQ59mt1YhtF614QLgz
    N8v9oRgQlsd79uuM/T2CksXa7yH3XBERAAAAFvwBFgQmCBbaAQAoKER1Y2tEQiB2ZXJzaW9uIHYxLjUuNiAoYnVpbGQgMDY5Y2M5
    ZjliNSkZLBwAABwAAABfAQAAUEFSMQ==
  Files/onelake-sync/shop/_cursors/sync.copy.c-2d51d67f6e2b532d/000000000001.json: '{"format":1,"writer":"fa845eb4-5ca9-4568-a37d-41f070479809","value":{"sync":"copy","name":"c","updatedMs":1777636812835,"progress":{"parts":["ef06f1b1f74f6c36450d"],"prints":[{"path":"Files/onelake-sync/shop/_cursors/sync.copy.c-2d51d67f6e2b532d/000000000001-19da52ea-a693-4843-afd0-9800e55a55bf.parquet","parts":["ef06f1b1f74f6c36450d"],"greatest":1735732800000}],"table":"lake.dbo.events","column":"ms","columnId":"ms","unit":"millis","isExact":false,"mark":1735732800000,"floor":1735729200000}}}'
  Files/onelake-sync/shop/_leases/copy-6f5a6034e770acbf/000000000001.json: '{"format":1,"writer":"1bfd2067-8c8e-4145-b886-72b8cdae92d1","value":{"untilMs":1777636842559,"doneMs":0}}'
external:
  Tables/events/_delta_log/00000000000000000000.json: |
    {"protocol":{"minReaderVersion":1,"minWriterVersion":2}}
    {"metaData":{"id":"02148136-e77a-4ddd-b97f-e1cfa671d3d2","format":{"provider":"parquet","options":{}},"schemaString":"{\"type\":\"struct\",\"fields\":[{\"name\":\"id\",\"type\":\"long\",\"nullable\":true,\"metadata\":{}},{\"name\":\"ms\",\"type\":\"long\",\"nullable\":true,\"metadata\":{}},{\"name\":\"at\",\"type\":\"timestamp\",\"nullable\":true,\"metadata\":{}},{\"name\":\"note\",\"type\":\"string\",\"nullable\":true,\"metadata\":{}}]}","partitionColumns":[],"configuration":{}}}
  Tables/events/_delta_log/00000000000000000001.json: |
    {"add":{"path":"part-0.parquet","partitionValues":{},"size":583,"modificationTime":0,"dataChange":true,"stats":"{\"maxValues\":{\"ms\":1735732800000,\"at\":\"2025-01-01T12:00:00.000Z\"},\"nullCount\":{\"ms\":0,\"at\":0}}"}}
  Tables/events/part-0.parquet: !!binary |-
    UEFSMRUAFSwVMCwVBBUAFQYVBgAAFlQCAAAABAEBAAAAAAAAAAIAAAAAAAAAFQAVLBUwLBUEFQAVBhUGAAAWVAIAAAAEAQCqvCGU
    AQAAAKq8IZQBAAAVABUsFTAsFQQVABUGFQYAABZUAgAAAAQBABD4yKMqBgAAEPjIoyoGABUAFSAVJCwVBBUAFQYVBgAAEDwCAAAA
    BAEBAAAAYQEAAABiFQIZXDUAGA1kdWNrZGJfc2NoZW1hFQgAFQQlAhgCaWQlJAAVBCUCGAJtcyUkABUEJQIYAmF0JRRMjBEcLAAA
    AAAAFQwlAhgEbm90ZSUAABYEGRwZTCYAHBUEGRUAGRgCaWQVAhYEFk4WUiYIPBgIAgAAAAAAAAAYCAEAAAAAAAAAFgAoCAIAAAAA
    AAAAGAgBAAAAAAAAABERAAAAJgAcFQQZFQAZGAJtcxUCFgQWThZSJlo8GAgAqrwhlAEAABgIAKq8IZQBAAAWACgIAKq8IZQBAAAY
    CACqvCGUAQAAEREAAAAmABwVBBkVABkYAmF0FQIWBBZOFlImrAE8GAgAEPjIoyoGABgIABD4yKMqBgAWACgIABD4yKMqBgAYCAAQ
    +MijKgYAEREAAAAmABwVDBkVABkYBG5vdGUVAhYEFkIWRib+ATwYAWIYAWEWACgBYhgBYRERAAAAFqwCFgQmCBa8AgAoKER1Y2tE
    QiB2ZXJzaW9uIHYxLjUuNiAoYnVpbGQgMDY5Y2M5ZjliNSkZTBwAABwAABwAABwAAACdAQAAUEFSMQ==
