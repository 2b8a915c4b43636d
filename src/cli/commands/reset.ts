import type { Command } from 'commander'
import { z } from 'zod'
import { reset } from '../../operations/shared/resources.js'
import { SyncError } from '../../core/errors.js'
import type { ResetRequest } from '../../operations/reset/reset.js'
import { exiting, FILE, TABLE } from '../action.js'
import { EXIT, type ExitStatus } from '../exit-status.js'
import { formatTable, printLine } from '../output.js'
import { openConnector } from '../session.js'

/** A time without a zone would mean another instant on each machine. */
const TIME = z.union([z.iso.datetime({ offset: true }), z.iso.date()])

function parseFrom(from: string | undefined): ResetRequest['from'] {
  if (from === undefined || from === 'start' || from === 'end') return from
  if (TIME.safeParse(from).success) return Date.parse(from)
  throw new SyncError(
    'USAGE',
    '--from: expected start, end, a date (UTC), or a time with its zone, such as 2026-03-01T08:00:00Z.',
  )
}

function parsePartition(partition: string | undefined, acceptGap: boolean | undefined): number | undefined {
  if (partition === undefined) return undefined
  if (acceptGap && /^\d{1,9}$/.test(partition)) return Number(partition)
  throw new SyncError('USAGE', "--partition takes a partition's number, and goes only with --accept-gap.")
}

async function resetCommand(
  file: string,
  name: string,
  options: Omit<ResetRequest, 'from' | 'partition'> & { from?: string; partition?: string },
): Promise<ExitStatus> {
  if (options.acceptGap && options.discardRows)
    throw new SyncError('USAGE', '--accept-gap keeps the rows and --discard-rows removes them. Give one of the two.')
  const request = {
    ...options,
    from: parseFrom(options.from),
    partition: parsePartition(options.partition, options.acceptGap),
  }
  for (const { table, keptRows, moves } of await reset(await openConnector(file), name, request)) {
    await printLine(keptRows ? `${table} keeps its rows.` : `${table} is empty now, and will be loaded again.`)
    const rows = moves.map(({ partition, from, to }) => [partition, from ?? '-', to])
    if (rows.length) await printLine(formatTable(['PARTITION', 'WAS AT', 'READS ON AT'], rows))
  }
  if (options.acceptGap)
    await printLine(
      'Changes that were skipped are not in the table. A new snapshot brings its rows up to date, but for deleted ones.',
    )
  await printLine('A running connector goes on by itself. Otherwise, start it.')
  return EXIT.done
}

export function define(command: Command): void {
  command
    .argument(...FILE)
    .argument(...TABLE)
    .option('--from <where>', 'start (the default), end, or a time such as 2026-03-01T08:00:00Z')
    .option('--discard-rows', 'empty the table even if the source cannot supply its rows again')
    .option('--accept-gap', 'keep the rows, and skip what was deleted from the topic or lies before --from')
    .option('--partition <number>', 'with --accept-gap, skip in this partition alone')
    .option('--take-over', 'make this connector the owner of a table that another one loaded')
    .action(exiting(resetCommand))
}
