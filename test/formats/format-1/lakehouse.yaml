topic: |
  {"topic":"t","partition":0,"offset":0,"ts":1777636800000,"key":"{\"id\":1}","payload":"{\"before\":null,\"after\":{\"id\":1,\"v\":\"a\"},\"source\":{\"connector\":\"postgresql\",\"ts_ms\":1767225600000},\"op\":\"u\",\"ts_ms\":1767225600007}"}
  {"topic":"t","partition":0,"offset":1,"ts":1777636800000,"key":"{\"id\":2}","payload":"{\"before\":null,\"after\":{\"id\":2,\"v\":\"b\"},\"source\":{\"connector\":\"postgresql\",\"ts_ms\":1767225600000},\"op\":\"u\",\"ts_ms\":1767225600007}"}
warehouse: ''
lake:
  Tables/dbo/t/_delta_log/00000000000000000000.json: |
    {"commitInfo":{"timestamp":1777636802319,"engineInfo":"onelake-sync","operationParameters":{},"operation":"CREATE TABLE","onelakeSync":"{\"version\":1,\"loadedAtMicros\":1777636802289000,\"progress\":\"{\\\"format\\\":1,\\\"owner\\\":{\\\"connector\\\":\\\"shop\\\",\\\"input\\\":\\\"t\\\"},\\\"positions\\\":{}}\"}"}}
    {"protocol":{"minReaderVersion":1,"minWriterVersion":2}}
    {"metaData":{"id":"f876e49a-778b-4002-8519-6bd8fb3d42cf","format":{"provider":"parquet","options":{}},"partitionColumns":[],"configuration":{},"createdTime":1777636802289,"schemaString":"{\"type\":\"struct\",\"fields\":[{\"name\":\"id\",\"type\":\"long\",\"nullable\":true,\"metadata\":{}},{\"name\":\"v\",\"type\":\"string\",\"nullable\":true,\"metadata\":{}},{\"name\":\"_op\",\"type\":\"string\",\"nullable\":true,\"metadata\":{}},{\"name\":\"_partition\",\"type\":\"integer\",\"nullable\":true,\"metadata\":{}},{\"name\":\"_offset\",\"type\":\"long\",\"nullable\":true,\"metadata\":{}},{\"name\":\"_rescued\",\"type\":\"string\",\"nullable\":true,\"metadata\":{}},{\"name\":\"_loaded_at\",\"type\":\"timestamp\",\"nullable\":true,\"metadata\":{}}]}"}}
    {"txn":{"appId":"onelake-sync","version":0,"lastUpdated":1777636802290}}
    {"txn":{"appId":"onelake-sync/copy","version":270408866136383,"lastUpdated":1777636802290}}
  Tables/dbo/t/_delta_log/00000000000000000001.json: |
    {"commitInfo":{"timestamp":1777636802412,"engineInfo":"onelake-sync","operationParameters":{},"operation":"WRITE","onelakeSync":"{\"version\":2,\"loadedAtMicros\":1777636802356000,\"progress\":\"{\\\"format\\\":1,\\\"owner\\\":{\\\"connector\\\":\\\"shop\\\",\\\"input\\\":\\\"t\\\",\\\"mode\\\":\\\"append\\\",\\\"key\\\":[]},\\\"positions\\\":{\\\"0\\\":{\\\"at\\\":\\\"2\\\",\\\"last\\\":{\\\"offset\\\":1,\\\"timestampMs\\\":1777636800000,\\\"hash\\\":\\\"9e7e6545a4a4e702\\\"},\\\"note\\\":{\\\"envelopes\\\":true},\\\"load\\\":\\\"20260501120002_ea1d4948d8615727\\\"}}}\",\"rowsVersion\":1}"}}
    {"add":{"path":"part-14c6aa69-954e-44b2-b817-1071d6c91115.snappy.parquet","partitionValues":{},"size":898,"modificationTime":1777636802370,"dataChange":true,"stats":"{\"numRecords\":2,\"minValues\":{\"id\":1,\"v\":\"a\",\"_op\":\"u\",\"_partition\":0,\"_offset\":0,\"_loaded_at\":\"2026-05-01T12:00:02.356Z\"},\"maxValues\":{\"id\":2,\"v\":\"b\",\"_op\":\"u\",\"_partition\":0,\"_offset\":1,\"_loaded_at\":\"2026-05-01T12:00:02.356Z\"},\"nullCount\":{\"id\":0,\"v\":0,\"_op\":0,\"_partition\":0,\"_offset\":0,\"_rescued\":2,\"_loaded_at\":0}}"}}
    {"txn":{"appId":"onelake-sync","version":1,"lastUpdated":1777636802403}}
    {"txn":{"appId":"onelake-sync/copy","version":163694605108039,"lastUpdated":1777636802403}}
  Tables/dbo/t/_onelake_sync/checkpoint-163694605108039.json: '{"version":2,"loadedAtMicros":1777636802356000,"progress":"{\"format\":1,\"owner\":{\"connector\":\"shop\",\"input\":\"t\",\"mode\":\"append\",\"key\":[]},\"positions\":{\"0\":{\"at\":\"2\",\"last\":{\"offset\":1,\"timestampMs\":1777636800000,\"hash\":\"9e7e6545a4a4e702\"},\"note\":{\"envelopes\":true},\"load\":\"20260501120002_ea1d4948d8615727\"}}}","rowsVersion":1}'
  Tables/dbo/t/_onelake_sync/notebook.json: '{"format":1,"tableId":"f876e49a-778b-4002-8519-6bd8fb3d42cf","version":1}'
  Tables/dbo/t/part-14c6aa69-954e-44b2-b817-1071d6c91115.snappy.parquet: !!binary |-
    UEFSMRUAFSwVMCwVBBUAFQYVBgAAFlQCAAAABAEBAAAAAAAAAAIAAAAAAAAAFQAVIBUkLBUEFQAVBhUGAAAQPAIAAAAEAQEAAABh
    AQAAAGIVABUgFSQsFQQVABUGFQYAABA8AgAAAAQBAQAAAHUBAAAAdRUAFRwVICwVBBUAFQYVBgAADjQCAAAABAEAAAAAAAAAABUA
    FSwVMCwVBBUAFQYVBgAAFlQCAAAABAEAAAAAAAAAAAEAAAAAAAAAFQAVDBUQLBUEFQAVBhUGAAAGFAIAAAAEABUAFSwVMCwVBBUA
    FQYVBgAAFlQCAAAABAEg4yRSwFAGACDjJFLAUAYAFQIZjDUAGA1kdWNrZGJfc2NoZW1hFQ4AFQQlAhgCaWQlJAAVDCUCGAF2JQAA
    FQwlAhgDX29wJQAAFQIlAhgKX3BhcnRpdGlvbiUiABUEJQIYB19vZmZzZXQlJAAVDCUCGAhfcmVzY3VlZCUAABUEJQIYCl9sb2Fk
    ZWRfYXQlFEyMERwsAAAAAAAWBBkcGXwmABwVBBkVABkYAmlkFQIWBBZOFlImCDwYCAIAAAAAAAAAGAgBAAAAAAAAABYAKAgCAAAA
    AAAAABgIAQAAAAAAAAAREQAAACYAHBUMGRUAGRgBdhUCFgQWQhZGJlo8GAFiGAFhFgAoAWIYAWEREQAAACYAHBUMGRUAGRgDX29w
    FQIWBBZCFkYmoAE8GAF1GAF1FgAoAXUYAXUREQAAACYAHBUCGRUAGRgKX3BhcnRpdGlvbhUCFgQWPhZCJuYBPBgEAAAAABgEAAAA
    ABYAKAQAAAAAGAQAAAAAEREAAAAmABwVBBkVABkYB19vZmZzZXQVAhYEFk4WUiaoAjwYCAEAAAAAAAAAGAgAAAAAAAAAABYAKAgB
    AAAAAAAAABgIAAAAAAAAAAAREQAAACYAHBUMGRUAGRgIX3Jlc2N1ZWQVAhYEFi4WMib6Ajw2BAAAACYAHBUEGRUAGRgKX2xvYWRl
    ZF9hdBUCFgQWThZSJqwDPBgIIOMkUsBQBgAYCCDjJFLAUAYAFgAoCCDjJFLAUAYAGAgg4yRSwFAGABERAAAAFtoDFgQmCBb2AwAo
    KER1Y2tEQiB2ZXJzaW9uIHYxLjUuNiAoYnVpbGQgMDY5Y2M5ZjliNSkZfBwAABwAABwAABwAABwAABwAABwAAAB7AgAAUEFSMQ==
external: {}
