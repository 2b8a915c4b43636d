import type { Command } from 'commander'

type Entry = [name: string, summary: string, load: () => Promise<{ define(command: Command): void }>]

/** A command's file is loaded only when it is named, so that `--help` answers at once. */
export const COMMANDS: Entry[] = [
  ['demo', 'load generated changes into a local warehouse, with nothing to set up', () => import('./commands/demo.js')],
  ['run', 'sync the tables', () => import('./commands/run.js')],
  ['check', 'try every connection and permission', () => import('./commands/check.js')],
  ['plan', 'show the table, mode, key and columns that each input would get', () => import('./commands/plan.js')],
  ['status', "show each table's state, lag, last load and dead letters", () => import('./commands/status.js')],
  ['read', 'run a query over the external sources', () => import('./commands/read.js')],
  ['cursors', 'the marks of is_new', () => import('./commands/cursors.js')],
  ['verify', 'compare the tables with what their topics still hold', () => import('./commands/verify.js')],
  ['reset', 'load a table again, or let it read on after a gap', () => import('./commands/reset.js')],
  ['import', 'backfill a table from an export of its source', () => import('./commands/import.js')],
  ['move', 'go on from the same change in another topic or cluster', () => import('./commands/move.js')],
  ['alter', "bring a table's name, mode and hidden columns in line with the file", () => import('./commands/alter.js')],
  ['prune', 'delete the keys that have had no change since a time', () => import('./commands/prune.js')],
  ['erase', 'remove every trace of a key, for good', () => import('./commands/erase.js')],
  ['pause', 'stop every instance from loading some tables', () => import('./commands/pause.js')],
  ['resume', 'load paused tables again', () => import('./commands/pause.js')],
  ['dead-letters', 'records that could not be loaded', () => import('./commands/dead-letters.js')],
]
