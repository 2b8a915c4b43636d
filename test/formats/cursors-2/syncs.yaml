topic: ''
warehouse: |
  CREATE SCHEMA dbo;
  CREATE SCHEMA onelake_sync;
  CREATE TABLE dbo."copy"(id BIGINT, note VARCHAR, _rescued VARCHAR, _loaded_at TIMESTAMP);
  INSERT INTO dbo.copy VALUES
    ('1', 'a', NULL, '2027-01-04 17:51:56.919'),
    ('2', 'b', NULL, '2027-01-04 17:51:56.919'),
    ('3', 'b', NULL, '2027-01-04 17:51:56.919');
  CREATE TABLE dbo."distinct"(id BIGINT, note VARCHAR, _rescued VARCHAR, _loaded_at TIMESTAMP);
  INSERT INTO dbo.distinct VALUES
    ('1', 'a', NULL, '2027-01-04 17:51:57.521'),
    ('2', 'b', NULL, '2027-01-04 17:51:57.521'),
    ('3', 'b', NULL, '2027-01-04 17:51:57.521');
  CREATE TABLE onelake_sync.checkpoint_dbo_copy_56b99526("version" BIGINT, loaded_at TIMESTAMP, progress VARCHAR);
  INSERT INTO onelake_sync.checkpoint_dbo_copy_56b99526 VALUES
    ('1', '2027-01-04 17:51:56.919', '{"format":1,"owner":{"connector":"shop","input":"sync:copy","mode":"upsert","key":["id"]},"positions":{"sync":{"at":"1","load":"20270104175156_a28533d47651c4b5"}}}');
  CREATE TABLE onelake_sync.checkpoint_dbo_distinct_a44e81da("version" BIGINT, loaded_at TIMESTAMP, progress VARCHAR);
  INSERT INTO onelake_sync.checkpoint_dbo_distinct_a44e81da VALUES
    ('1', '2027-01-04 17:51:57.521', '{"format":1,"owner":{"connector":"shop","input":"sync:distinct","mode":"upsert","key":["id"]},"positions":{"sync":{"at":"1","load":"20270104175157_a19790e95d4f44f9"}}}');
  CREATE TABLE onelake_sync.table_marks("name" VARCHAR, "input" VARCHAR, loaded_at TIMESTAMP, complete_through TIMESTAMP, is_gone INTEGER);
  INSERT INTO onelake_sync.table_marks VALUES
    ('dbo.copy', 'sync:copy', '2027-01-04 17:51:56.919', NULL, '0'),
    ('dbo.distinct', 'sync:distinct', '2027-01-04 17:51:57.521', NULL, '0');
lake:
  Files/onelake-sync/shop/_cursors/sync.copy.c-2d51d67f6e2b532d/000000000001-474eeea4-47d2-4a51-bcb1-2a300789c9df.parquet:
    !!binary |-
    UEFSMRUAFZwBFUYsFQYVABUGFQYAAE50AgAAAAYBFAAAADcwY2JiNjEyYjUxN2IwOWY4NWY5vhgAFQAVbBVwLBUGFQAVBhUGAAA2
    1AIAAAAGAZbHe/brjP09gpLF2u8h91zn2a3ViG0XrXhAuDM3y/2hIrzWV26hvjsQGpB+WdJzJhUCGTw1ABgNZHVja2RiX3NjaGVt
    YRUEABUMJQIYBHBhcnQlAAAVDhUgFQIYC2ZpbmdlcnByaW50bOwAAAAWBhkcGSwmABwVDBkVABkYBHBhcnQVAhYGFsABFmomCDwY
    FDcwY2JiNjEyYjUxN2IwOWY4NWY5GBQ3MGNiYjYxMmI1MTdiMDlmODVmORYAKBQ3MGNiYjYxMmI1MTdiMDlmODVmORgUNzBjYmI2
    MTJiNTE3YjA5Zjg1ZjkREQAAACYAHBUOGRUAGRgLZmluZ2VycHJpbnQVAhYGFo4BFpIBJnI8GBDn2a3ViG0XrXhAuDM3y/2hGBAi
    vNZXbqG+OxAakH5Z0nMmFgAoEOfZrdWIbReteEC4MzfL/aEYECK81lduob47EBqQflnScyYREQAAABbOAhYGJggW/AEAKChEdWNr
    REIgdmVyc2lvbiB2MS41LjYgKGJ1aWxkIDA2OWNjOWY5YjUpGSwcAAAcAAAAbQEAAFBBUjE=
  Files/onelake-sync/shop/_cursors/sync.copy.c-2d51d67f6e2b532d/000000000001.json: '{"format":2,"writer":"21e91e4a-54a7-4d9b-a872-b2a0e12becec","value":{"sync":"copy","name":"c","updatedMs":1799085117008,"position":{"by":"cursor","parts":["70cbb612b517b09f85f9"],"fingerprints":[{"path":"Files/onelake-sync/shop/_cursors/sync.copy.c-2d51d67f6e2b532d/000000000001-474eeea4-47d2-4a51-bcb1-2a300789c9df.parquet","parts":["70cbb612b517b09f85f9"],"greatest":1735732800000}],"table":"lake.dbo.events","column":"ms","columnId":"ms","unit":"millis","isExact":false,"mark":1735732800000,"floor":1735729200000,"version":{"id":"eb813c8a-c416-4a44-914d-f86196b77d46","number":1}}}}'
  Files/onelake-sync/shop/_cursors/sync.distinct.c-ae81036a252486c3/000000000001.json: '{"format":2,"writer":"9a5d325b-170b-419b-8740-b050f33aba5c","value":{"sync":"distinct","name":"c","updatedMs":1799085117323,"position":{"by":"difference","key":["id"],"inDoubt":["Files/onelake-sync/shop/_cursors/sync.distinct.c-ae81036a252486c3/000000000001-0c2cd023-bfe5-44b9-b696-38de7737e6dc.parquet"],"isReset":true}}}'
  Files/onelake-sync/shop/_cursors/sync.distinct.c-ae81036a252486c3/000000000002-5af43cbf-e2aa-4055-b967-8382617e265b.parquet:
    !!binary |-
    UEFSMRUAFTwVPCwVBhUAFQYVBgAAAgAAAAYBAQAAAAAAAAACAAAAAAAAAAMAAAAAAAAAFQAVPBU8LBUGFQAVBhUGAAACAAAABgFb
    XXJmlH+WNHZ50y5m0s3s1Q6DdgzNPcoVABUkFSQsFQYVABUGFQYAAAIAAAAGARvGBwD2/AsA1QcGABUCGUw1ABgNZHVja2RiX3Nj
    aGVtYRUGABUEJQIYBWtleV8wJSQAFQQlAhgLZmluZ2VycHJpbnQlHAAVAiUCGAZidWNrZXQlIgAWBhkcGTwmABwVBBkVABkYBWtl
    eV8wFQAWBhZeFl4mCDwYCAMAAAAAAAAAGAgBAAAAAAAAABYAKAgDAAAAAAAAABgIAQAAAAAAAAAREQAAACYAHBUEGRUAGRgLZmlu
    Z2VycHJpbnQVABYGFl4WXiZmPDYAKAh2edMuZtLN7BgIW11yZpR/ljQREQAAACYAHBUCGRUAGRgGYnVja2V0FQAWBhZGFkYmxAE8
    GAT2/AsAGATVBwYAFgAoBPb8CwAYBNUHBgAREQAAABaCAhYGJggWggIAKChEdWNrREIgdmVyc2lvbiB2MS41LjYgKGJ1aWxkIDA2
    OWNjOWY5YjUpGTwcAAAcAAAcAAAAUgEAAFBBUjE=
  Files/onelake-sync/shop/_cursors/sync.distinct.c-ae81036a252486c3/000000000002.json: '{"format":2,"writer":"2c41b83f-6fd4-4d5c-a99a-088c06bf5e88","value":{"sync":"distinct","name":"c","updatedMs":1799085117560,"position":{"by":"difference","key":["id"],"inDoubt":[],"isReset":false,"fingerprints":"Files/onelake-sync/shop/_cursors/sync.distinct.c-ae81036a252486c3/000000000002-5af43cbf-e2aa-4055-b967-8382617e265b.parquet"}}}'
  Files/onelake-sync/shop/_leases/copy-6f5a6034e770acbf/000000000001.json: '{"format":1,"writer":"710c594a-05ed-44b4-9d66-55ae70a71856","value":{"untilMs":1799085146366,"doneMs":0}}'
  Files/onelake-sync/shop/_leases/copy-6f5a6034e770acbf/000000000002.json: '{"format":1,"writer":"2bea8fb4-b256-4df4-9634-d1da71ad6040","value":{"untilMs":0,"doneMs":0}}'
  Files/onelake-sync/shop/_leases/distinct-54c9e847ed79c5c2/000000000001.json: '{"format":1,"writer":"85c50d13-b6d5-4c93-82a7-fdd5d2659ade","value":{"untilMs":1799085147076,"doneMs":0}}'
  Files/onelake-sync/shop/_leases/distinct-54c9e847ed79c5c2/000000000002.json: '{"format":1,"writer":"bce2695b-2b71-46eb-b069-6eea57c63e85","value":{"untilMs":0,"doneMs":0}}'
external:
  Tables/events/_delta_log/00000000000000000000.json: |
    {"protocol":{"minReaderVersion":1,"minWriterVersion":2}}
    {"metaData":{"id":"eb813c8a-c416-4a44-914d-f86196b77d46","format":{"provider":"parquet","options":{}},"schemaString":"{\"type\":\"struct\",\"fields\":[{\"name\":\"id\",\"type\":\"long\",\"nullable\":true,\"metadata\":{}},{\"name\":\"ms\",\"type\":\"long\",\"nullable\":true,\"metadata\":{}},{\"name\":\"at\",\"type\":\"timestamp\",\"nullable\":true,\"metadata\":{}},{\"name\":\"note\",\"type\":\"string\",\"nullable\":true,\"metadata\":{}}]}","partitionColumns":[],"configuration":{}}}
  Tables/events/_delta_log/00000000000000000001.json: |
    {"add":{"path":"part-0.parquet","partitionValues":{},"size":581,"modificationTime":0,"dataChange":true,"stats":"{\"minValues\":{\"ms\":1735732800000,\"at\":\"2025-01-01T12:00:00.000Z\"},\"maxValues\":{\"ms\":1735732800000,\"at\":\"2025-01-01T12:00:00.000Z\"},\"nullCount\":{\"ms\":0,\"at\":0}}"}}
  Tables/events/part-0.parquet: !!binary |-
    UEFSMRUAFTwVNiwVBhUAFQYVBgAAHhwCAAAABgEBAAkBAQ4sAAAAAAMAAAAAAAAAFQAVPBUmLBUGFQAVBhUGAAAeNAIAAAAGAQCq
    vCGUAQAAPggAFQAVPBUmLBUGFQAVBhUGAAAeNAIAAAAGAQAQ+MijKgYAPggAFQAVKhUuLBUGFQAVBhUGAAAVUAIAAAAGAQEAAABh
    AQAAAGIBAAAAYhUCGVw1ABgNZHVja2RiX3NjaGVtYRUIABUEJQIYAmlkJSQAFQQlAhgCbXMlJAAVBCUCGAJhdCUUTIwRHCwAAAAA
    ABUMJQIYBG5vdGUlAAAWBhkcGUwmABwVBBkVABkYAmlkFQIWBhZeFlgmCDwYCAMAAAAAAAAAGAgBAAAAAAAAABYAKAgDAAAAAAAA
    ABgIAQAAAAAAAAAREQAAACYAHBUEGRUAGRgCbXMVAhYGFl4WSCZgPBgIAKq8IZQBAAAYCACqvCGUAQAAFgAoCACqvCGUAQAAGAgA
    qrwhlAEAABERAAAAJgAcFQQZFQAZGAJhdBUCFgYWXhZIJqgBPBgIABD4yKMqBgAYCAAQ+MijKgYAFgAoCAAQ+MijKgYAGAgAEPjI
    oyoGABERAAAAJgAcFQwZFQAZGARub3RlFQIWBhZMFlAm8AE8GAFiGAFhFgAoAWIYAWEREQAAABbmAhYGJggWuAIAKChEdWNrREIg
    dmVyc2lvbiB2MS41LjYgKGJ1aWxkIDA2OWNjOWY5YjUpGUwcAAAcAAAcAAAcAAAAnQEAAFBBUjE=
