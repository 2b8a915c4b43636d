DELETE FROM [Sales].[dbo].[t] WHERE [_period] = '2' AND DATALENGTH([_period]) = DATALENGTH('2') AND CAST([_period] AS varbinary(max)) = CAST('2' AS varbinary(max))
GO
DELETE t FROM [Sales].[dbo].[t] AS t JOIN staged AS s ON t.[id] = s.c0 AND DATALENGTH(t.[id]) = DATALENGTH(s.c0) AND CAST(t.[id] AS varbinary(max)) = CAST(s.c0 AS varbinary(max)) AND s.c1 = '2' AND DATALENGTH(s.c1) = DATALENGTH('2') AND CAST(s.c1 AS varbinary(max)) = CAST('2' AS varbinary(max)) AND (t.[_period] IS NULL OR t.[_period] NOT IN ('3'))
GO
INSERT INTO [Sales].[dbo].[t] ([id], [_period], [_loaded_at])
SELECT s.c0, s.c1, CAST('1970-01-01T00:00:00.000001' AS datetime2(6))
FROM staged AS s
WHERE s.c2 = 0 AND NOT EXISTS (SELECT 1 FROM [Sales].[dbo].[t] AS t WHERE t.[id] = s.c0 AND DATALENGTH(t.[id]) = DATALENGTH(s.c0) AND CAST(t.[id] AS varbinary(max)) = CAST(s.c0 AS varbinary(max)))
GO
