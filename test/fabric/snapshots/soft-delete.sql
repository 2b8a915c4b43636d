SELECT COLUMN_NAME, DATA_TYPE, CHARACTER_MAXIMUM_LENGTH, NUMERIC_PRECISION, NUMERIC_SCALE, DATETIME_PRECISION, CASE WHEN TABLE_SCHEMA = 'onelake_sync' AND TABLE_NAME = 'checkpoint_dbo_t_31330a99' THEN 0 END AS place FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_SCHEMA = 'onelake_sync' AND TABLE_NAME = 'checkpoint_dbo_t_31330a99' ORDER BY ORDINAL_POSITION
GO
SELECT COLUMN_NAME, DATA_TYPE, CHARACTER_MAXIMUM_LENGTH, NUMERIC_PRECISION, NUMERIC_SCALE, DATETIME_PRECISION, CASE WHEN TABLE_SCHEMA = 'dbo' AND TABLE_NAME = 't' THEN 0 END AS place FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_SCHEMA = 'dbo' AND TABLE_NAME = 't' ORDER BY ORDINAL_POSITION
GO
IF NOT EXISTS (SELECT 1 FROM sys.schemas WHERE name = 'onelake_sync') EXEC('CREATE SCHEMA [onelake_sync]')
GO
CREATE TABLE [Sales].[onelake_sync].[staging_LOAD] (c0 bigint NULL, c1 int NULL, c2 varchar(1000) NULL, c3 bit NULL, c4 int NULL, c5 bigint NULL, c6 datetime2(6) NULL, c7 varchar(max) NULL, c8 bit NULL);
COPY INTO [Sales].[onelake_sync].[staging_LOAD] (c0, c1, c2, c3, c4, c5, c6, c7, c8)
FROM 'https://onelake.dfs.fabric.microsoft.com/GUID/GUID/Files/onelake-sync/shop/dbo.t/load_date=2026-01-01/LOAD_staged.parquet'
WITH (FILE_TYPE = 'PARQUET');
SELECT COUNT_BIG(*) AS n FROM [Sales].[onelake_sync].[staging_LOAD]
GO
CREATE TABLE [Sales].[onelake_sync].[checkpoint_dbo_t_31330a99] AS SELECT CAST(0 AS bigint) AS version, CAST(CAST('1970-01-01T00:00:00.000000' AS datetime2(6)) AS datetime2(6)) AS loaded_at, CAST('PROGRESS' AS varchar(max)) AS progress
GO
SELECT version, DATEDIFF_BIG(microsecond, CAST('1970-01-01T00:00:00.000000' AS datetime2(6)), loaded_at) AS micros, progress, 0 AS place FROM [Sales].[onelake_sync].[checkpoint_dbo_t_31330a99]
GO
IF NOT EXISTS (SELECT 1 FROM sys.schemas WHERE name = 'dbo') EXEC('CREATE SCHEMA [dbo]')
GO
CREATE TABLE [Sales].[dbo].[t] ([id] bigint NULL, [n] int NULL, [doc] varchar(1000) NULL, [_deleted] bit NULL, [_partition] int NULL, [_offset] bigint NULL, [_source_ts] datetime2(6) NULL, [_rescued] varchar(max) NULL, [_loaded_at] datetime2(6) NULL)
GO
BEGIN TRANSACTION
GO
UPDATE [Sales].[onelake_sync].[checkpoint_dbo_t_31330a99] SET version = 1, loaded_at = CAST('2026-01-01T00:00:00.000000' AS datetime2(6)), progress = 'PROGRESS' WHERE version = 0
GO
BEGIN TRY
UPDATE t SET [_deleted] = 1, [_partition] = s.c4, [_offset] = s.c5, [_source_ts] = s.c6, [_loaded_at] = CAST('2026-01-01T00:00:00.000000' AS datetime2(6)) FROM [Sales].[dbo].[t] AS t JOIN [Sales].[onelake_sync].[staging_LOAD] AS s ON t.[id] = s.c0 AND t.[id] BETWEEN 1 AND 1 AND s.c8 = 1 AND COALESCE(t.[_deleted], 0) = 0;
DELETE t FROM [Sales].[dbo].[t] AS t JOIN [Sales].[onelake_sync].[staging_LOAD] AS s ON t.[id] = s.c0 AND t.[id] BETWEEN 1 AND 1 AND s.c8 = 0;
INSERT INTO [Sales].[dbo].[t] ([id], [n], [doc], [_deleted], [_partition], [_offset], [_source_ts], [_rescued], [_loaded_at])
SELECT s.c0, s.c1, s.c2, s.c3, s.c4, s.c5, s.c6, s.c7, CAST('2026-01-01T00:00:00.000000' AS datetime2(6))
FROM [Sales].[onelake_sync].[staging_LOAD] AS s
WHERE s.c8 = 0;
IF EXISTS (SELECT 1 FROM sys.security_predicates AS p JOIN sys.security_policies AS s ON s.object_id = p.object_id
  WHERE s.is_enabled = 1 AND p.predicate_type = 0 AND p.target_object_id = OBJECT_ID('[dbo].[t]'))
  THROW 51000, 'Row-level security filters dbo.t, also for onelake-sync''s own updates and deletes, which would miss or repeat the hidden rows. Let the filter pass every row for this identity, and then list the table under destination.exemptFromRowSecurity.', 1;
END TRY
BEGIN CATCH
IF @@TRANCOUNT > 0 ROLLBACK TRANSACTION;
THROW;
END CATCH
GO
COMMIT
GO
DROP TABLE IF EXISTS [Sales].[onelake_sync].[staging_LOAD]
GO
CREATE TABLE [Sales].[onelake_sync].[staging_LOAD] (c0 bigint NULL, c1 int NULL, c2 varchar(8000) NULL, c3 bit NULL, c4 int NULL, c5 bigint NULL, c6 datetime2(6) NULL, c7 varchar(max) NULL, c8 bit NULL, c9 varchar(1000) NULL);
COPY INTO [Sales].[onelake_sync].[staging_LOAD] (c0, c1, c2, c3, c4, c5, c6, c7, c8, c9)
FROM 'https://onelake.dfs.fabric.microsoft.com/GUID/GUID/Files/onelake-sync/shop/dbo.t/load_date=2026-01-01/LOAD_staged.parquet'
WITH (FILE_TYPE = 'PARQUET');
SELECT COUNT_BIG(*) AS n FROM [Sales].[onelake_sync].[staging_LOAD]
GO
UPDATE [Sales].[onelake_sync].[checkpoint_dbo_t_31330a99] SET version = 2, loaded_at = CAST('2026-01-01T00:00:00.000001' AS datetime2(6)), progress = 'PROGRESS' WHERE version = 1
GO
BEGIN TRY
UPDATE t SET [_deleted] = 1, [_partition] = s.c4, [_offset] = s.c5, [_source_ts] = s.c6, [_loaded_at] = CAST('2026-01-01T00:00:00.000001' AS datetime2(6)) FROM [Sales].[dbo].[t] AS t JOIN [Sales].[onelake_sync].[staging_LOAD] AS s ON t.[id] = s.c0 AND t.[id] BETWEEN 1 AND 1 AND s.c8 = 1 AND COALESCE(t.[_deleted], 0) = 0;
INSERT INTO [Sales].[dbo].[t] ([id], [n], [doc], [_deleted], [_partition], [_offset], [_source_ts], [_rescued], [_loaded_at])
SELECT v0, v1, v2, v3, v4, v5, v6, CASE WHEN all_lines = '' THEN NULL ELSE CONCAT('{', SUBSTRING(all_lines, 1, LEN(all_lines) - 2), '}') END, CAST('2026-01-01T00:00:00.000001' AS datetime2(6))
FROM (
  -- Add those lines to those of the new row
  SELECT v0, v1, v2, v3, v4, v5, v6, v7,
    CONCAT(own_lines, SUBSTRING(tail_0, 1, CHARINDEX(CHAR(10), tail_0))) AS all_lines
  FROM (
    -- Find the earlier line of each kept column
    SELECT v0, v1, v2, v3, v4, v5, v6, v7, own_lines,
      CASE WHEN NOT (SUBSTRING(kept, 1, 1) = '1') THEN ''
        WHEN is_new = 1 THEN CONCAT('"doc":"__debezium_unavailable_value",', CHAR(10))
        WHEN CHARINDEX(CONCAT(CHAR(10), '"doc":'), earlier_lines) = 0 THEN ''
        ELSE SUBSTRING(earlier_lines, CHARINDEX(CONCAT(CHAR(10), '"doc":'), earlier_lines) + 1, 2000000000) END AS tail_0
    FROM (
      -- Take unchanged values from the earlier row, and split each _rescued into lines
      SELECT s.c0 AS v0, s.c1 AS v1, s.c3 AS v3, s.c4 AS v4, s.c5 AS v5, s.c6 AS v6, s.c7 AS v7,
        CASE WHEN SUBSTRING(s.c9, 1, 1) = '1' THEN t.[doc] ELSE s.c2 END AS v2,
        s.c9 AS kept,
        CASE WHEN s.c7 IS NULL THEN '' ELSE CONCAT(SUBSTRING(s.c7, 2, LEN(s.c7) - 2), ',', CHAR(10)) END AS own_lines,
        CONCAT(CHAR(10), CASE WHEN t.[_rescued] IS NULL THEN '' ELSE CONCAT(SUBSTRING(t.[_rescued], 2, LEN(t.[_rescued]) - 2), ',', CHAR(10)) END) AS earlier_lines,
        CASE WHEN t.[id] IS NULL THEN 1 ELSE 0 END AS is_new
      FROM [Sales].[onelake_sync].[staging_LOAD] AS s
      LEFT JOIN [Sales].[dbo].[t] AS t ON t.[id] = s.c0 AND t.[id] BETWEEN 1 AND 1 AND COALESCE(t.[_deleted], 0) = 0
      WHERE s.c8 = 0
    ) AS joined
  ) AS found
) AS added;
DELETE t FROM [Sales].[dbo].[t] AS t JOIN [Sales].[onelake_sync].[staging_LOAD] AS s ON t.[id] = s.c0 AND t.[id] BETWEEN 1 AND 1 AND s.c8 = 0 AND (t.[_loaded_at] IS NULL OR t.[_loaded_at] <> CAST('2026-01-01T00:00:00.000001' AS datetime2(6)));
IF EXISTS (SELECT 1 FROM sys.security_predicates AS p JOIN sys.security_policies AS s ON s.object_id = p.object_id
  WHERE s.is_enabled = 1 AND p.predicate_type = 0 AND p.target_object_id = OBJECT_ID('[dbo].[t]'))
  THROW 51000, 'Row-level security filters dbo.t, also for onelake-sync''s own updates and deletes, which would miss or repeat the hidden rows. Let the filter pass every row for this identity, and then list the table under destination.exemptFromRowSecurity.', 1;
END TRY
BEGIN CATCH
IF @@TRANCOUNT > 0 ROLLBACK TRANSACTION;
THROW;
END CATCH
GO
UPDATE [Sales].[onelake_sync].[checkpoint_dbo_t_31330a99] SET version = 3, loaded_at = CAST('2026-01-01T00:00:00.000002' AS datetime2(6)), progress = 'PROGRESS' WHERE version = 2
GO
BEGIN TRY
UPDATE [Sales].[dbo].[t] SET [_deleted] = 1, [_partition] = 0, [_offset] = 2, [_source_ts] = CAST('2026-01-01T00:00:00.000000' AS datetime2(6)), [_loaded_at] = CAST('2026-01-01T00:00:00.000002' AS datetime2(6)) WHERE COALESCE([_deleted], 0) = 0;
IF EXISTS (SELECT 1 FROM sys.security_predicates AS p JOIN sys.security_policies AS s ON s.object_id = p.object_id
  WHERE s.is_enabled = 1 AND p.predicate_type = 0 AND p.target_object_id = OBJECT_ID('[dbo].[t]'))
  THROW 51000, 'Row-level security filters dbo.t, also for onelake-sync''s own updates and deletes, which would miss or repeat the hidden rows. Let the filter pass every row for this identity, and then list the table under destination.exemptFromRowSecurity.', 1;
END TRY
BEGIN CATCH
IF @@TRANCOUNT > 0 ROLLBACK TRANSACTION;
THROW;
END CATCH
GO
CREATE TABLE [Sales].[onelake_sync].[staging_LOAD] (c0 bigint NULL, c1 bigint NULL, c2 varchar(1000) NULL, c3 bit NULL, c4 int NULL, c5 bigint NULL, c6 datetime2(6) NULL, c7 varchar(max) NULL, c8 bit NULL);
COPY INTO [Sales].[onelake_sync].[staging_LOAD] (c0, c1, c2, c3, c4, c5, c6, c7, c8)
FROM 'https://onelake.dfs.fabric.microsoft.com/GUID/GUID/Files/onelake-sync/shop/dbo.t/load_date=2026-01-01/LOAD_staged.parquet'
WITH (FILE_TYPE = 'PARQUET');
SELECT COUNT_BIG(*) AS n FROM [Sales].[onelake_sync].[staging_LOAD]
GO
UPDATE [Sales].[onelake_sync].[checkpoint_dbo_t_31330a99] SET version = 4, loaded_at = CAST('2026-01-01T00:00:00.000003' AS datetime2(6)), progress = 'PROGRESS' WHERE version = 3
GO
BEGIN TRY
IF EXISTS (SELECT 1 FROM sys.security_predicates AS p JOIN sys.security_policies AS s ON s.object_id = p.object_id
  WHERE s.is_enabled = 1 AND p.predicate_type = 0 AND p.target_object_id = OBJECT_ID('[dbo].[t]'))
  THROW 51000, 'Row-level security filters dbo.t, also for onelake-sync''s own updates and deletes, which would miss or repeat the hidden rows. Let the filter pass every row for this identity, and then list the table under destination.exemptFromRowSecurity.', 1;
IF EXISTS (SELECT 1 FROM sys.columns AS c WHERE c.object_id = OBJECT_ID('[dbo].[t]') AND c.name = 'n'
  AND (c.is_masked = 1 OR EXISTS (SELECT 1 FROM sys.database_permissions AS p WHERE p.class = 1 AND p.major_id = c.object_id AND p.minor_id = c.column_id)))
  THROW 51000, 'Column n of dbo.t must become bigint, which would lose its mask or permissions. Change its type yourself, and start again.', 1;
ALTER TABLE [Sales].[dbo].[t] ALTER COLUMN [n] bigint;
IF EXISTS (SELECT 1 FROM sys.security_predicates AS p JOIN sys.security_policies AS s ON s.object_id = p.object_id
  WHERE s.is_enabled = 1 AND p.predicate_type = 0 AND p.target_object_id = OBJECT_ID('[dbo].[t]'))
  THROW 51000, 'Row-level security filters dbo.t, also for onelake-sync''s own updates and deletes, which would miss or repeat the hidden rows. Let the filter pass every row for this identity, and then list the table under destination.exemptFromRowSecurity.', 1;
END TRY
BEGIN CATCH
IF @@TRANCOUNT > 0 ROLLBACK TRANSACTION;
THROW;
END CATCH
GO
UPDATE [Sales].[onelake_sync].[checkpoint_dbo_t_31330a99] SET version = 5, loaded_at = CAST('2026-01-01T00:00:00.000004' AS datetime2(6)), progress = 'PROGRESS' WHERE version = 4
GO
BEGIN TRY
UPDATE t SET [_deleted] = 1, [_partition] = s.c4, [_offset] = s.c5, [_source_ts] = s.c6, [_loaded_at] = CAST('2026-01-01T00:00:00.000004' AS datetime2(6)) FROM [Sales].[dbo].[t] AS t JOIN [Sales].[onelake_sync].[staging_LOAD] AS s ON t.[id] = s.c0 AND t.[id] BETWEEN 1 AND 1 AND s.c8 = 1 AND COALESCE(t.[_deleted], 0) = 0;
DELETE t FROM [Sales].[dbo].[t] AS t JOIN [Sales].[onelake_sync].[staging_LOAD] AS s ON t.[id] = s.c0 AND t.[id] BETWEEN 1 AND 1 AND s.c8 = 0;
INSERT INTO [Sales].[dbo].[t] ([id], [n], [doc], [_deleted], [_partition], [_offset], [_source_ts], [_rescued], [_loaded_at])
SELECT s.c0, s.c1, s.c2, s.c3, s.c4, s.c5, s.c6, s.c7, CAST('2026-01-01T00:00:00.000004' AS datetime2(6))
FROM [Sales].[onelake_sync].[staging_LOAD] AS s
WHERE s.c8 = 0;
IF EXISTS (SELECT 1 FROM sys.security_predicates AS p JOIN sys.security_policies AS s ON s.object_id = p.object_id
  WHERE s.is_enabled = 1 AND p.predicate_type = 0 AND p.target_object_id = OBJECT_ID('[dbo].[t]'))
  THROW 51000, 'Row-level security filters dbo.t, also for onelake-sync''s own updates and deletes, which would miss or repeat the hidden rows. Let the filter pass every row for this identity, and then list the table under destination.exemptFromRowSecurity.', 1;
END TRY
BEGIN CATCH
IF @@TRANCOUNT > 0 ROLLBACK TRANSACTION;
THROW;
END CATCH
GO
CREATE TABLE [Sales].[onelake_sync].[staging_LOAD] (c0 bigint NULL, c1 bit NULL, c2 int NULL, c3 bigint NULL, c4 datetime2(6) NULL, c5 varchar(max) NULL, c6 bit NULL);
COPY INTO [Sales].[onelake_sync].[staging_LOAD] (c0, c1, c2, c3, c4, c5, c6)
FROM 'https://onelake.dfs.fabric.microsoft.com/GUID/GUID/Files/onelake-sync/shop/dbo.t/load_date=2026-01-01/LOAD_staged.parquet'
WITH (FILE_TYPE = 'PARQUET');
SELECT COUNT_BIG(*) AS n FROM [Sales].[onelake_sync].[staging_LOAD]
GO
UPDATE [Sales].[onelake_sync].[checkpoint_dbo_t_31330a99] SET version = 6, loaded_at = CAST('2026-01-01T00:00:00.000005' AS datetime2(6)), progress = 'PROGRESS' WHERE version = 5
GO
BEGIN TRY
UPDATE t SET [_deleted] = 1, [_partition] = s.c2, [_offset] = s.c3, [_source_ts] = s.c4, [_loaded_at] = CAST('2026-01-01T00:00:00.000005' AS datetime2(6)) FROM [Sales].[dbo].[t] AS t JOIN [Sales].[onelake_sync].[staging_LOAD] AS s ON t.[id] = s.c0 AND t.[id] BETWEEN 1 AND 1 AND s.c6 = 1 AND COALESCE(t.[_deleted], 0) = 0;
DELETE t FROM [Sales].[dbo].[t] AS t JOIN [Sales].[onelake_sync].[staging_LOAD] AS s ON t.[id] = s.c0 AND t.[id] BETWEEN 1 AND 1 AND s.c6 = 0;
INSERT INTO [Sales].[dbo].[t] ([id], [_deleted], [_partition], [_offset], [_source_ts], [_rescued], [_loaded_at])
SELECT s.c0, s.c1, s.c2, s.c3, s.c4, s.c5, CAST('2026-01-01T00:00:00.000005' AS datetime2(6))
FROM [Sales].[onelake_sync].[staging_LOAD] AS s
WHERE s.c6 = 0;
IF EXISTS (SELECT 1 FROM sys.security_predicates AS p JOIN sys.security_policies AS s ON s.object_id = p.object_id
  WHERE s.is_enabled = 1 AND p.predicate_type = 0 AND p.target_object_id = OBJECT_ID('[dbo].[t]'))
  THROW 51000, 'Row-level security filters dbo.t, also for onelake-sync''s own updates and deletes, which would miss or repeat the hidden rows. Let the filter pass every row for this identity, and then list the table under destination.exemptFromRowSecurity.', 1;
END TRY
BEGIN CATCH
IF @@TRANCOUNT > 0 ROLLBACK TRANSACTION;
THROW;
END CATCH
GO
IF OBJECT_ID('[onelake_sync].[table_marks]') IS NULL EXEC('CREATE TABLE [onelake_sync].[table_marks] (name varchar(1025), input varchar(1025), loaded_at datetime2(6), complete_through datetime2(6), is_gone int)');
IF OBJECT_ID('[onelake_sync].[tables]') IS NULL EXEC('CREATE VIEW [onelake_sync].[tables] AS SELECT name, MAX(loaded_at) AS loaded_at,
  CASE WHEN COUNT(complete_through) = COUNT(*) THEN MIN(complete_through) END AS complete_through
FROM (SELECT name, MAX(loaded_at) AS loaded_at, MAX(complete_through) AS complete_through
  FROM onelake_sync.table_marks AS t WHERE is_gone = 0 AND NOT EXISTS (SELECT 1 FROM onelake_sync.table_marks AS n WHERE n.name = t.name AND n.input = t.input AND n.loaded_at > t.loaded_at) GROUP BY name, input) AS inputs
GROUP BY name')
GO
SELECT COUNT(*) AS n FROM [Sales].[onelake_sync].[table_marks]
GO
INSERT INTO [Sales].[onelake_sync].[table_marks] VALUES ('dbo.t', 't', CAST('2026-01-01T00:00:00.000005' AS datetime2(6)), CAST('2025-12-31T23:59:59.999999' AS datetime2(6)), 0)
GO
