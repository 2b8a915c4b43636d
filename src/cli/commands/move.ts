import type { Command } from 'commander'
import type { ResetResult } from '../../operations/reset/reset.js'
import { resetTables } from '../../operations/reset/reset-tables.js'
import { DRY_RUN, DRY_RUN_NOTE, FILE, namesOrAll, SOME_TABLES } from '../arguments.js'
import { formatTable, printLine } from '../output.js'
import { openConnector } from '../session.js'

function describe({ table, moves, foundBy }: ResetResult): string {
  const place =
    foundBy === 'start'
      ? 'The new topic has no change that the table has had, so it is read from its start. If changes can lie between the two topics, take a new snapshot.'
      : `Its place in the new topic was found by ${foundBy}.`
  const rows = moves.map(({ partition, to }) => [partition, to])
  return `${table} keeps its rows. ${place}\n${formatTable(['PARTITION', 'READS ON AT'], rows)}`
}

async function moveCommand(
  file: string,
  names: string[],
  { all, ...options }: { all?: boolean; takeOver?: boolean; dryRun?: boolean },
): Promise<void> {
  const chosen = namesOrAll(names, all)
  const request = { ...options, acceptGap: true, from: 'place' as const }
  const results = await resetTables(await openConnector(file), chosen, request, (result) => printLine(describe(result)))
  const next = options.dryRun ? DRY_RUN_NOTE : 'Start the connector with this file.'
  await printLine(results.length ? next : 'No table needs to move: each can read on from where it is.')
}

export function define(command: Command): void {
  command
    .argument(...FILE)
    .argument(...SOME_TABLES)
    .option('--all', 'every table that a topic fills')
    .option('--take-over', 'the connector has another name too')
    .option(...DRY_RUN)
    .action(moveCommand)
}
