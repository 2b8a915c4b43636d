topic: ''
warehouse: |
  CREATE SCHEMA dbo;
  CREATE SCHEMA onelake_sync;
  CREATE TABLE dbo."copy"(id BIGINT, note VARCHAR, _rescued VARCHAR, _loaded_at TIMESTAMP);
  INSERT INTO dbo.copy VALUES
    ('1', 'a', NULL, '2027-01-04 14:32:06.862'),
    ('2', 'b', NULL, '2027-01-04 14:32:06.862'),
    ('3', 'b', NULL, '2027-01-04 14:32:06.862');
  CREATE TABLE dbo."distinct"(id BIGINT, note VARCHAR, _rescued VARCHAR, _loaded_at TIMESTAMP);
  INSERT INTO dbo."distinct" VALUES
    ('1', 'a', NULL, '2027-01-04 14:32:06.972'),
    ('2', 'b', NULL, '2027-01-04 14:32:06.972'),
    ('3', 'b', NULL, '2027-01-04 14:32:06.972');
  CREATE TABLE onelake_sync.checkpoint_dbo_copy_56b99526("version" BIGINT, loaded_at TIMESTAMP, progress VARCHAR);
  INSERT INTO onelake_sync.checkpoint_dbo_copy_56b99526 VALUES
    ('1', '2027-01-04 14:32:06.862', '{"format":1,"owner":{"connector":"shop","input":"sync:copy","mode":"upsert","key":["id"]},"positions":{"sync":{"at":"1","load":"20270104143206_a349cc7b008fc013"}}}');
  CREATE TABLE onelake_sync.checkpoint_dbo_distinct_a44e81da("version" BIGINT, loaded_at TIMESTAMP, progress VARCHAR);
  INSERT INTO onelake_sync.checkpoint_dbo_distinct_a44e81da VALUES
    ('1', '2027-01-04 14:32:06.972', '{"format":1,"owner":{"connector":"shop","input":"sync:distinct","mode":"upsert","key":["id"]},"positions":{"sync":{"at":"1","load":"20270104143206_4b4115e60cb5dced"}}}');
lake:
  Files/onelake-sync/shop/_cursors/sync.copy.c-2d51d67f6e2b532d/000000000001-f414f23d-ba9e-4c93-9daf-3e3acf816ac2.parquet:
    !!binary |-
    UEFSMRUAFZwBFUYsFQYVABUGFQYAAE50AgAAAAYBFAAAADcwY2JiNjEyYjUxN2IwOWY4NWY5vhgAFQAVbBVwLBUGFQAVBhUGAAA2
    1AIAAAAGAZbHe/brjP09gpLF2u8h91zn2a3ViG0XrXhAuDM3y/2hIrzWV26hvjsQGpB+WdJzJhUCGTw1ABgNZHVja2RiX3NjaGVt
    YRUEABUMJQIYBHBhcnQlAAAVDhUgFQIYC2ZpbmdlcnByaW50bOwAAAAWBhkcGSwmABwVDBkVABkYBHBhcnQVAhYGFsABFmomCDwY
    FDcwY2JiNjEyYjUxN2IwOWY4NWY5GBQ3MGNiYjYxMmI1MTdiMDlmODVmORYAKBQ3MGNiYjYxMmI1MTdiMDlmODVmORgUNzBjYmI2
    MTJiNTE3YjA5Zjg1ZjkREQAAACYAHBUOGRUAGRgLZmluZ2VycHJpbnQVAhYGFo4BFpIBJnI8GBDn2a3ViG0XrXhAuDM3y/2hGBAi
    vNZXbqG+OxAakH5Z0nMmFgAoEOfZrdWIbReteEC4MzfL/aEYECK81lduob47EBqQflnScyYREQAAABbOAhYGJggW/AEAKChEdWNr
    REIgdmVyc2lvbiB2MS41LjYgKGJ1aWxkIDA2OWNjOWY5YjUpGSwcAAAcAAAAbQEAAFBBUjE=
  Files/onelake-sync/shop/_cursors/sync.copy.c-2d51d67f6e2b532d/000000000001.json: '{"format":2,"writer":"a33f700c-a525-490e-bb21-9dfaa7786893","value":{"sync":"copy","name":"c","updatedMs":1799073126879,"position":{"by":"cursor","parts":["70cbb612b517b09f85f9"],"fingerprints":[{"path":"Files/onelake-sync/shop/_cursors/sync.copy.c-2d51d67f6e2b532d/000000000001-f414f23d-ba9e-4c93-9daf-3e3acf816ac2.parquet","parts":["70cbb612b517b09f85f9"],"greatest":1735732800000}],"table":"lake.dbo.events","column":"ms","columnId":"ms","unit":"millis","isExact":false,"mark":1735732800000,"floor":1735729200000,"version":{"id":"eb813c8a-c416-4a44-914d-f86196b77d46","number":1}}}}'
  Files/onelake-sync/shop/_cursors/sync.distinct.c-ae81036a252486c3/000000000001.json: '{"format":2,"writer":"cc3892be-8cba-401d-9e8a-e69b7f7a76c8","value":{"sync":"distinct","name":"c","updatedMs":1799073126940,"position":{"by":"difference","key":["id"],"inDoubt":["Files/onelake-sync/shop/_cursors/sync.distinct.c-ae81036a252486c3/000000000001-15912f70-16fa-4db6-87b7-c9ef24b9d9f0.parquet"],"isReset":true}}}'
  Files/onelake-sync/shop/_cursors/sync.distinct.c-ae81036a252486c3/000000000002-416ac331-63f8-4f9e-bfa6-9ef2932744b3.parquet:
    !!binary |-
    UEFSMRUAFTwVPCwVBhUAFQYVBgAAAgAAAAYBAQAAAAAAAAACAAAAAAAAAAMAAAAAAAAAFQAVPBU8LBUGFQAVBhUGAAACAAAABgEE
    DlSQFfK2QuPSnkSQ6rwi3Tq+MFxPziIVAhk8NQAYDWR1Y2tkYl9zY2hlbWEVBAAVBCUCGAVrZXlfMCUkABUEJQIYC2ZpbmdlcnBy
    aW50JRwAFgYZHBksJgAcFQQZFQAZGAVrZXlfMBUAFgYWXhZeJgg8GAgDAAAAAAAAABgIAQAAAAAAAAAWACgIAwAAAAAAAAAYCAEA
    AAAAAAAAEREAAAAmABwVBBkVABkYC2ZpbmdlcnByaW50FQAWBhZeFl4mZjw2ACgIBA5UkBXytkIYCOPSnkSQ6rwiEREAAAAWvAEW
    BiYIFrwBACgoRHVja0RCIHZlcnNpb24gdjEuNS42IChidWlsZCAwNjljYzlmOWI1KRksHAAAHAAAAAQBAABQQVIx
  Files/onelake-sync/shop/_cursors/sync.distinct.c-ae81036a252486c3/000000000002.json: '{"format":2,"writer":"27d56965-fcda-412c-a5fa-8299704d430d","value":{"sync":"distinct","name":"c","updatedMs":1799073126980,"position":{"by":"difference","key":["id"],"inDoubt":[],"isReset":false,"fingerprints":"Files/onelake-sync/shop/_cursors/sync.distinct.c-ae81036a252486c3/000000000002-416ac331-63f8-4f9e-bfa6-9ef2932744b3.parquet"}}}'
  Files/onelake-sync/shop/_leases/copy-6f5a6034e770acbf/000000000001.json: '{"format":1,"writer":"bc76629e-1e24-46c4-a80b-0c3ff11df363","value":{"untilMs":1799073156775,"doneMs":0}}'
  Files/onelake-sync/shop/_leases/copy-6f5a6034e770acbf/000000000002.json: '{"format":1,"writer":"7a0f7736-673e-4980-8bc6-aff72c9c5a1e","value":{"untilMs":0,"doneMs":0}}'
  Files/onelake-sync/shop/_leases/distinct-54c9e847ed79c5c2/000000000001.json: '{"format":1,"writer":"0906a0f9-d1ca-4a61-b0df-f960f9833b2e","value":{"untilMs":1799073156900,"doneMs":0}}'
  Files/onelake-sync/shop/_leases/distinct-54c9e847ed79c5c2/000000000002.json: '{"format":1,"writer":"ada9598c-a799-4f4c-a2cc-983094d1975f","value":{"untilMs":0,"doneMs":0}}'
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
