import type { Column } from '../core/column-types.js'
import type { TableName } from '../core/table.js'

/** How one engine spells a merge. What is done, and in what order, is the same for all. */
export interface MergeDialect {
  name(identifier: string): string
  table(table: TableName): string
  text(value: string): string
  boolean(value: boolean): string
  timestamp(micros: number): string
  /** A value of a column, from the text that `cellText` gives it. */
  literal(text: string, column: Column): string
  /** A value of a staged column, as the table's type. */
  fromStaged(expression: string, column: Column): string
  /** True only for keys that are the same byte for byte, or both null if they `mayBeNull`. */
  sameKey(left: string, right: string, column: Column, mayBeNull?: boolean): string
  concat(...parts: string[]): string
  /** Where `needle` first stands in `text`, from 1, or 0. */
  position(needle: string, text: string): string
  length(text: string): string
  /** A line feed, spelt without one. */
  lineBreak: string
  /** In these two the target is `t` and the staged rows are `s`. */
  deleteJoined(target: string, staged: string, condition: string): string
  updateJoined(target: string, assignments: string, staged: string, condition: string): string
}

/** COPY INTO matches by name and loads NULL on a mismatch, so users' names stay out of the staged columns. */
export const stagedName = (index: number): string => `c${index}`

/** The key in a staged file's metadata that lists the names of its columns. */
export const STAGED_NAMES_KEY = 'onelake_sync_columns'
