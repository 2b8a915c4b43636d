import { fileLiteral } from './parquet.js'

/** Each thread's buffers are a multiple of this. */
const LEAST_LINE_BYTES = 2 ** 22

/** Lines of JSON as a table expression. `longest` is the longest line's length in bytes. */
export function jsonLinesFile(path: string, columns: string, longest: number): string {
  return `read_json(${fileLiteral(path)}, format = 'newline_delimited', hive_partitioning = false, columns = {${columns}},
    maximum_object_size = ${Math.max(longest + 1, LEAST_LINE_BYTES)})`
}
