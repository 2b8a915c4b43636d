/** Past these, input is refused by name. docs/tables.md states them for users. */
export const LIMITS = {
  recordBytes: 64 * 2 ** 20,
  /** Fabric's `varchar(max)` and `varbinary(max)`. */
  valueBytes: 16_000_000,
  nesting: 100,
  /** Fabric's 1,024, less room for our own columns. */
  columns: 1000,
  nameLength: 128,
  /** Of one topic. */
  routes: 500,
} as const
