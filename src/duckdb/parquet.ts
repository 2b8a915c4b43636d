import { quoteText } from '../core/sql.js'

/** A local path as a literal for DuckDB's readers, which would take `*`, `?` and `[` in it for a pattern. */
export const fileLiteral = (path: string): string => quoteText(path.replace(/[*?[]/g, '[$&]'))

/** One Parquet file as a relation, with no columns invented from its folder names. */
export const parquetFile = (path: string): string => `read_parquet(${fileLiteral(path)}, hive_partitioning = false)`

const INEXACT_TYPES = /"[^"]*"|'[^']*'|\b(U?HUGEINT|BIGNUM|INTERVAL|TIME WITH TIME ZONE)\b(?! )/g

/**
 * A type, with text in place of what DuckDB does not write to Parquet exactly: it rounds 128-bit integers to doubles
 * and intervals to the millisecond, and drops a time's offset. `hugeInteger` stands for those integers.
 */
export function exactInParquet(type: string, hugeInteger = 'VARCHAR'): string {
  return type.replace(INEXACT_TYPES, (quoted, name?: string) =>
    !name ? quoted : name.endsWith('HUGEINT') ? hugeInteger : 'VARCHAR',
  )
}
