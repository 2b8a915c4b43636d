import { quoteText } from '../core/sql.js'

/** A local path as a literal for DuckDB's readers, which would take `*`, `?` and `[` in it for a pattern. */
export const fileLiteral = (path: string): string => quoteText(path.replace(/[*?[]/g, '[$&]'))

/** One Parquet file as a relation, with no columns invented from its folder names. */
export const parquetFile = (path: string): string => `read_parquet(${fileLiteral(path)}, hive_partitioning = false)`
