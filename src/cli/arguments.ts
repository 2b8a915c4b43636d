import { SyncError } from '../core/errors.js'

export const FILE = ['<file>', 'connector file'] as const
export const TABLE = ['<table>', 'the table, or its topic'] as const
export const TABLES = ['[tables...]', 'tables or their topics; by default all'] as const
export const SOME_TABLES = ['[tables...]', 'tables or their topics'] as const
export const DRY_RUN = ['--dry-run', 'say what would happen, and change nothing'] as const
export const DRY_RUN_NOTE = 'This was a dry run: nothing was changed.'

/** No names stand for every table, which a command that changes them must be told in so many words. */
export function namesOrAll(names: string[], all = false): string[] {
  if (all === !names.length) return names
  throw new SyncError('USAGE', 'Name one or more tables, or else give --all.')
}

/** Gathers the values of an option that may be given several times. */
export const repeatable = (value: string, earlier: string[] = []): string[] => [...earlier, value]
