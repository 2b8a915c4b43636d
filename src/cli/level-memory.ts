import { setFlagsFromString } from 'node:v8'
import { setUsualMemory } from '../duckdb/memory.js'

/**
 * For a command that passes over a whole table or topic. Given the time, DuckDB would fill its memory with blocks that
 * it never reads again, and V8 would double its young generation for garbage.
 */
export function keepMemoryLevel(duckdbMiB: number): void {
  setUsualMemory(duckdbMiB * 2 ** 20)
  setFlagsFromString('--semi-space-growth-factor=1')
}
