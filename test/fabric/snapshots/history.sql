SELECT COLUMN_NAME, DATA_TYPE, CHARACTER_MAXIMUM_LENGTH, NUMERIC_PRECISION, NUMERIC_SCALE, DATETIME_PRECISION, CASE WHEN TABLE_SCHEMA = 'onelake_sync' AND TABLE_NAME = 'checkpoint_dbo_t_31330a99' THEN 0 END AS place FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_SCHEMA = 'onelake_sync' AND TABLE_NAME = 'checkpoint_dbo_t_31330a99' ORDER BY ORDINAL_POSITION
GO
SELECT COLUMN_NAME, DATA_TYPE, CHARACTER_MAXIMUM_LENGTH, NUMERIC_PRECISION, NUMERIC_SCALE, DATETIME_PRECISION, CASE WHEN TABLE_SCHEMA = 'dbo' AND TABLE_NAME = 't' THEN 0 END AS place FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_SCHEMA = 'dbo' AND TABLE_NAME = 't' ORDER BY ORDINAL_POSITION
GO
IF NOT EXISTS (SELECT 1 FROM sys.schemas WHERE name = 'onelake_sync') EXEC('CREATE SCHEMA [onelake_sync]')
GO
CREATE TABLE [Sales].[onelake_sync].[staging_LOAD] (c0 bigint NULL, c1 int NULL, c2 varchar(1000) NULL, c3 datetime2(6) NULL, c4 datetime2(6) NULL, c5 int NULL, c6 bigint NULL, c7 datetime2(6) NULL, c8 varchar(max) NULL, c9 bit NULL, c10 int NULL, c11 bit NULL);
COPY INTO [Sales].[onelake_sync].[staging_LOAD] (c0, c1, c2, c3, c4, c5, c6, c7, c8, c9, c10, c11)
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
CREATE TABLE [Sales].[dbo].[t] ([id] bigint NULL, [n] int NULL, [doc] varchar(1000) NULL, [_valid_from] datetime2(6) NULL, [_valid_to] datetime2(6) NULL, [_partition] int NULL, [_offset] bigint NULL, [_source_ts] datetime2(6) NULL, [_rescued] varchar(max) NULL, [_loaded_at] datetime2(6) NULL)
GO
BEGIN TRANSACTION
GO
UPDATE [Sales].[onelake_sync].[checkpoint_dbo_t_31330a99] SET version = 1, loaded_at = CAST('2026-01-01T00:00:00.000000' AS datetime2(6)), progress = 'PROGRESS' WHERE version = 0
GO
BEGIN TRY
UPDATE t SET [_valid_to] = CASE WHEN t.[_valid_from] > s.c3 THEN t.[_valid_from] ELSE s.c3 END, [_loaded_at] = CAST('2026-01-01T00:00:00.000000' AS datetime2(6)) FROM [Sales].[dbo].[t] AS t JOIN [Sales].[onelake_sync].[staging_LOAD] AS s ON t.[id] = s.c0 AND t.[id] BETWEEN 1 AND 1 AND s.c11 = 1 AND t.[_valid_to] IS NULL;
INSERT INTO [Sales].[dbo].[t] ([id], [n], [doc], [_valid_from], [_valid_to], [_partition], [_offset], [_source_ts], [_rescued], [_loaded_at])
SELECT s.c0, s.c1, s.c2, CASE WHEN e.ended > s.c3 THEN e.ended ELSE s.c3 END, CASE WHEN e.ended > s.c4 THEN e.ended ELSE s.c4 END, s.c5, s.c6, s.c7, s.c8, CAST('2026-01-01T00:00:00.000000' AS datetime2(6))
FROM [Sales].[onelake_sync].[staging_LOAD] AS s
LEFT JOIN (SELECT s.c10 AS key_id, MAX(t.[_valid_to]) AS ended
  FROM [Sales].[onelake_sync].[staging_LOAD] AS s JOIN [Sales].[dbo].[t] AS t ON t.[id] = s.c0 AND t.[id] BETWEEN 1 AND 1
  WHERE s.c11 = 1 GROUP BY s.c10) AS e ON e.key_id = s.c10
WHERE s.c9 = 0;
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
CREATE TABLE [Sales].[onelake_sync].[staging_LOAD] (c0 bigint NULL, c1 int NULL, c2 varchar(8000) NULL, c3 datetime2(6) NULL, c4 datetime2(6) NULL, c5 int NULL, c6 bigint NULL, c7 datetime2(6) NULL, c8 varchar(max) NULL, c9 bit NULL, c10 int NULL, c11 bit NULL, c12 varchar(1000) NULL);
COPY INTO [Sales].[onelake_sync].[staging_LOAD] (c0, c1, c2, c3, c4, c5, c6, c7, c8, c9, c10, c11, c12)
FROM 'https://onelake.dfs.fabric.microsoft.com/GUID/GUID/Files/onelake-sync/shop/dbo.t/load_date=2026-01-01/LOAD_staged.parquet'
WITH (FILE_TYPE = 'PARQUET');
SELECT COUNT_BIG(*) AS n FROM [Sales].[onelake_sync].[staging_LOAD]
GO
UPDATE [Sales].[onelake_sync].[checkpoint_dbo_t_31330a99] SET version = 2, loaded_at = CAST('2026-01-01T00:00:00.000001' AS datetime2(6)), progress = 'PROGRESS' WHERE version = 1
GO
BEGIN TRY
UPDATE t SET [_valid_to] = CASE WHEN t.[_valid_from] > s.c3 THEN t.[_valid_from] ELSE s.c3 END, [_loaded_at] = CAST('2026-01-01T00:00:00.000001' AS datetime2(6)) FROM [Sales].[dbo].[t] AS t JOIN [Sales].[onelake_sync].[staging_LOAD] AS s ON t.[id] = s.c0 AND t.[id] BETWEEN 1 AND 1 AND s.c11 = 1 AND t.[_valid_to] IS NULL;
INSERT INTO [Sales].[dbo].[t] ([id], [n], [doc], [_valid_from], [_valid_to], [_partition], [_offset], [_source_ts], [_rescued], [_loaded_at])
SELECT v0, v1, v2, v3, v4, v5, v6, v7, CASE WHEN all_lines = '' THEN NULL ELSE CONCAT('{', SUBSTRING(all_lines, 1, LEN(all_lines) - 2), '}') END, CAST('2026-01-01T00:00:00.000001' AS datetime2(6))
FROM (
  -- Add those lines to those of the new row
  SELECT v0, v1, v2, v3, v4, v5, v6, v7, v8,
    CONCAT(own_lines, SUBSTRING(tail_0, 1, CHARINDEX(CHAR(10), tail_0))) AS all_lines
  FROM (
    -- Find the earlier line of each kept column
    SELECT v0, v1, v2, v3, v4, v5, v6, v7, v8, own_lines,
      CASE WHEN NOT (SUBSTRING(kept, 1, 1) = '1') THEN ''
        WHEN is_new = 1 THEN CONCAT('"doc":"__debezium_unavailable_value",', CHAR(10))
        WHEN CHARINDEX(CONCAT(CHAR(10), '"doc":'), earlier_lines) = 0 THEN ''
        ELSE SUBSTRING(earlier_lines, CHARINDEX(CONCAT(CHAR(10), '"doc":'), earlier_lines) + 1, 2000000000) END AS tail_0
    FROM (
      -- Take unchanged values from the earlier row, and split each _rescued into lines
      SELECT s.c0 AS v0, s.c1 AS v1, CASE WHEN e.ended > s.c3 THEN e.ended ELSE s.c3 END AS v3, CASE WHEN e.ended > s.c4 THEN e.ended ELSE s.c4 END AS v4, s.c5 AS v5, s.c6 AS v6, s.c7 AS v7, s.c8 AS v8,
        CASE WHEN SUBSTRING(s.c12, 1, 1) = '1' THEN t.[doc] ELSE s.c2 END AS v2,
        s.c12 AS kept,
        CASE WHEN s.c8 IS NULL THEN '' ELSE CONCAT(SUBSTRING(s.c8, 2, LEN(s.c8) - 2), ',', CHAR(10)) END AS own_lines,
        CONCAT(CHAR(10), CASE WHEN t.[_rescued] IS NULL THEN '' ELSE CONCAT(SUBSTRING(t.[_rescued], 2, LEN(t.[_rescued]) - 2), ',', CHAR(10)) END) AS earlier_lines,
        CASE WHEN t.[id] IS NULL THEN 1 ELSE 0 END AS is_new
      FROM [Sales].[onelake_sync].[staging_LOAD] AS s
      LEFT JOIN (SELECT s.c10 AS key_id, MAX(t.[_valid_to]) AS ended
  FROM [Sales].[onelake_sync].[staging_LOAD] AS s JOIN [Sales].[dbo].[t] AS t ON t.[id] = s.c0 AND t.[id] BETWEEN 1 AND 1
  WHERE s.c11 = 1 GROUP BY s.c10) AS e ON e.key_id = s.c10
      LEFT JOIN [Sales].[dbo].[t] AS t ON t.[id] = s.c0 AND t.[id] BETWEEN 1 AND 1 AND t.[_loaded_at] = CAST('2026-01-01T00:00:00.000001' AS datetime2(6))
      WHERE s.c9 = 0
    ) AS joined
  ) AS found
) AS added;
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
UPDATE [Sales].[dbo].[t] SET [_valid_to] = CASE WHEN [_valid_from] > CAST('2026-01-01T00:00:00.000000' AS datetime2(6)) THEN [_valid_from] ELSE CAST('2026-01-01T00:00:00.000000' AS datetime2(6)) END, [_loaded_at] = CAST('2026-01-01T00:00:00.000002' AS datetime2(6)) WHERE [_valid_to] IS NULL;
IF EXISTS (SELECT 1 FROM sys.security_predicates AS p JOIN sys.security_policies AS s ON s.object_id = p.object_id
  WHERE s.is_enabled = 1 AND p.predicate_type = 0 AND p.target_object_id = OBJECT_ID('[dbo].[t]'))
  THROW 51000, 'Row-level security filters dbo.t, also for onelake-sync''s own updates and deletes, which would miss or repeat the hidden rows. Let the filter pass every row for this identity, and then list the table under destination.exemptFromRowSecurity.', 1;
END TRY
BEGIN CATCH
IF @@TRANCOUNT > 0 ROLLBACK TRANSACTION;
THROW;
END CATCH
GO
CREATE TABLE [Sales].[onelake_sync].[staging_LOAD] (c0 bigint NULL, c1 bigint NULL, c2 varchar(1000) NULL, c3 datetime2(6) NULL, c4 datetime2(6) NULL, c5 int NULL, c6 bigint NULL, c7 datetime2(6) NULL, c8 varchar(max) NULL, c9 bit NULL, c10 int NULL, c11 bit NULL);
COPY INTO [Sales].[onelake_sync].[staging_LOAD] (c0, c1, c2, c3, c4, c5, c6, c7, c8, c9, c10, c11)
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
UPDATE t SET [_valid_to] = CASE WHEN t.[_valid_from] > s.c3 THEN t.[_valid_from] ELSE s.c3 END, [_loaded_at] = CAST('2026-01-01T00:00:00.000004' AS datetime2(6)) FROM [Sales].[dbo].[t] AS t JOIN [Sales].[onelake_sync].[staging_LOAD] AS s ON t.[id] = s.c0 AND t.[id] BETWEEN 1 AND 1 AND s.c11 = 1 AND t.[_valid_to] IS NULL;
INSERT INTO [Sales].[dbo].[t] ([id], [n], [doc], [_valid_from], [_valid_to], [_partition], [_offset], [_source_ts], [_rescued], [_loaded_at])
SELECT s.c0, s.c1, s.c2, CASE WHEN e.ended > s.c3 THEN e.ended ELSE s.c3 END, CASE WHEN e.ended > s.c4 THEN e.ended ELSE s.c4 END, s.c5, s.c6, s.c7, s.c8, CAST('2026-01-01T00:00:00.000004' AS datetime2(6))
FROM [Sales].[onelake_sync].[staging_LOAD] AS s
LEFT JOIN (SELECT s.c10 AS key_id, MAX(t.[_valid_to]) AS ended
  FROM [Sales].[onelake_sync].[staging_LOAD] AS s JOIN [Sales].[dbo].[t] AS t ON t.[id] = s.c0 AND t.[id] BETWEEN 1 AND 1
  WHERE s.c11 = 1 GROUP BY s.c10) AS e ON e.key_id = s.c10
WHERE s.c9 = 0;
IF EXISTS (SELECT 1 FROM sys.security_predicates AS p JOIN sys.security_policies AS s ON s.object_id = p.object_id
  WHERE s.is_enabled = 1 AND p.predicate_type = 0 AND p.target_object_id = OBJECT_ID('[dbo].[t]'))
  THROW 51000, 'Row-level security filters dbo.t, also for onelake-sync''s own updates and deletes, which would miss or repeat the hidden rows. Let the filter pass every row for this identity, and then list the table under destination.exemptFromRowSecurity.', 1;
END TRY
BEGIN CATCH
IF @@TRANCOUNT > 0 ROLLBACK TRANSACTION;
THROW;
END CATCH
GO
CREATE TABLE [Sales].[onelake_sync].[staging_LOAD] (c0 bigint NULL, c1 datetime2(6) NULL, c2 datetime2(6) NULL, c3 int NULL, c4 bigint NULL, c5 datetime2(6) NULL, c6 varchar(max) NULL, c7 bit NULL, c8 int NULL, c9 bit NULL);
COPY INTO [Sales].[onelake_sync].[staging_LOAD] (c0, c1, c2, c3, c4, c5, c6, c7, c8, c9)
FROM 'https://onelake.dfs.fabric.microsoft.com/GUID/GUID/Files/onelake-sync/shop/dbo.t/load_date=2026-01-01/LOAD_staged.parquet'
WITH (FILE_TYPE = 'PARQUET');
SELECT COUNT_BIG(*) AS n FROM [Sales].[onelake_sync].[staging_LOAD]
GO
UPDATE [Sales].[onelake_sync].[checkpoint_dbo_t_31330a99] SET version = 6, loaded_at = CAST('2026-01-01T00:00:00.000005' AS datetime2(6)), progress = 'PROGRESS' WHERE version = 5
GO
BEGIN TRY
UPDATE t SET [_valid_to] = CASE WHEN t.[_valid_from] > s.c1 THEN t.[_valid_from] ELSE s.c1 END, [_loaded_at] = CAST('2026-01-01T00:00:00.000005' AS datetime2(6)) FROM [Sales].[dbo].[t] AS t JOIN [Sales].[onelake_sync].[staging_LOAD] AS s ON t.[id] = s.c0 AND t.[id] BETWEEN 1 AND 1 AND s.c9 = 1 AND t.[_valid_to] IS NULL;
INSERT INTO [Sales].[dbo].[t] ([id], [_valid_from], [_valid_to], [_partition], [_offset], [_source_ts], [_rescued], [_loaded_at])
SELECT s.c0, CASE WHEN e.ended > s.c1 THEN e.ended ELSE s.c1 END, CASE WHEN e.ended > s.c2 THEN e.ended ELSE s.c2 END, s.c3, s.c4, s.c5, s.c6, CAST('2026-01-01T00:00:00.000005' AS datetime2(6))
FROM [Sales].[onelake_sync].[staging_LOAD] AS s
LEFT JOIN (SELECT s.c8 AS key_id, MAX(t.[_valid_to]) AS ended
  FROM [Sales].[onelake_sync].[staging_LOAD] AS s JOIN [Sales].[dbo].[t] AS t ON t.[id] = s.c0 AND t.[id] BETWEEN 1 AND 1
  WHERE s.c9 = 1 GROUP BY s.c8) AS e ON e.key_id = s.c8
WHERE s.c7 = 0;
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
