import type { Command } from 'commander'
import { resetTables } from '../../operations/reset/reset-tables.js'
import { SyncError } from '../../core/errors.js'
import type { ResetRequest } from '../../operations/reset/reset.js'
import { DRY_RUN, DRY_RUN_NOTE, FILE, namesOrAll, SOME_TABLES } from '../arguments.js'
import { parseTime } from '../options.js'
import { formatTable, printLine } from '../output.js'
import { keepMemoryLevel } from '../level-memory.js'
import { openConnector } from '../session.js'

function parseFrom(from: string | undefined): ResetRequest['from'] {
  return from === undefined || from === 'start' || from === 'end' ? from : parseTime('--from', from, 'start, end, ')
}

function parsePartition(partition: string | undefined, acceptGap: boolean | undefined): number | undefined {
  if (partition === undefined) return undefined
  if (acceptGap && /^\d{1,9}$/.test(partition)) return Number(partition)
  throw new SyncError('USAGE', "--partition takes a partition's number, and goes only with --accept-gap.")
}

async function resetCommand(
  file: string,
  names: string[],
  options: Omit<ResetRequest, 'from' | 'partition'> & { from?: string; partition?: string; all?: boolean },
): Promise<void> {
  if (options.acceptGap && options.discardRows)
    throw new SyncError('USAGE', '--accept-gap keeps the rows and --discard-rows removes them. Give one of the two.')
  const request = {
    ...options,
    from: parseFrom(options.from),
    partition: parsePartition(options.partition, options.acceptGap),
  }
  const chosen = namesOrAll(names, options.all)
  keepMemoryLevel(24)
  const results = await resetTables(await openConnector(file), chosen, request, async ({ table, keptRows, moves }) => {
    const emptied = options.dryRun ? 'would be emptied and loaded again' : 'is empty now, and will be loaded again'
    await printLine(`${table} ${keptRows ? 'keeps its rows' : emptied}.`)
    const rows = moves.map(({ partition, from, to }) => [partition, from ?? '-', to])
    if (rows.length) await printLine(formatTable(['PARTITION', 'WAS AT', 'READS ON AT'], rows))
  })
  if (!results.length) return printLine('No table needs this reset. Nothing was changed.')
  if (options.dryRun) return printLine(DRY_RUN_NOTE)
  if (options.acceptGap)
    await printLine(
      'Changes that were skipped are not in the table. A new snapshot brings its rows up to date, but for deleted ones.',
    )
  await printLine('A running connector goes on by itself. Otherwise, start it.')
}

export function define(command: Command): void {
  command
    .argument(...FILE)
    .argument(...SOME_TABLES)
    .option('--all', 'every table of the connector')
    .option('--from <where>', 'start (the default), end, or a time such as 2026-03-01T08:00:00Z')
    .option('--discard-rows', 'empty the table even if the source cannot supply its rows again')
    .option('--accept-gap', 'keep the rows, and skip what was deleted from the topic or lies before --from')
    .option('--partition <number>', 'with --accept-gap, skip in this partition alone')
    .option('--take-over', 'make this connector the owner of a table that another one loaded')
    .option('--forget-erased', 'let erased keys be loaded again')
    .option(...DRY_RUN)
    .action(resetCommand)
}
