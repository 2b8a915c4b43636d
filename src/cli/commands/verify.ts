import type { Command } from 'commander'
import { counted } from '../../core/wording.js'
import type { Resources } from '../../operations/shared/topic-table.js'
import { withResources } from '../../operations/shared/resources.js'
import { SyncError } from '../../core/errors.js'
import { findInputs, type TopicTable, topicTableOf } from '../../operations/shared/topic-table.js'
import { isFullyChecked, resultOf, type Verification, verifyTable } from '../../operations/verify/verify.js'
import { DRY_RUN, FILE, TABLES } from '../arguments.js'
import { countDifferences, formatExamples, type Report, reportOn, rowsAgreeing } from '../verify-report.js'
import { EXIT } from '../exit-status.js'
import { printLine } from '../output.js'
import { keepMemoryLevel } from '../level-memory.js'
import { openConnector } from '../session.js'

type Found = ({ result: ReturnType<typeof resultOf> } & Verification) | { result: 'not-loaded' }

async function compare(target: TopicTable): Promise<Found> {
  const found = await verifyTable(target)
  return found ? { result: resultOf(found), ...found } : { result: 'not-loaded' }
}

function limitsOf({ rows, coverage }: Verification): string[] {
  const limits: [count: number, noun: string, text: string][] = [
    [
      coverage.offsetsLost,
      'offset',
      'deleted from the topic before being loaded, so the table cannot go on: see reset --accept-gap',
    ],
    [coverage.offsetsAfter, 'offset', 'not loaded yet'],
    [coverage.offsetsBefore, 'offset', 'before what could be read (retention, or a reset)'],
    [coverage.offsetsEmpty, 'offset', 'without a record (compaction, or transactions)'],
    [coverage.deadLetters, 'dead letter', 'left out'],
    [coverage.unreadable, 'record', 'loaded once, but unreadable now (a changed setting, or a lost schema)'],
    [rows.uncovered, 'row', 'not checked: loaded from records that were not read'],
    [rows.partly, 'row', 'checked but for large values that are older than the log'],
    [rows.imported, 'row', 'not checked: written by a command such as import'],
    [rows.earlier, 'row', 'not kept by the mode that the table had before'],
    [rows.pruned, 'row', 'deleted by a prune or a new snapshot'],
    [rows.changing, 'row', 'not checked: changed by the connector meanwhile'],
  ]
  return limits.flatMap(([count, noun, text]) => (count ? `  ${counted(count, noun)} ${text}` : []))
}

function verdictOf(found: Verification): string {
  if (found.coverage.offsetsLost) return 'lacks changes that the topic has lost'
  if (resultOf(found) === 'unchecked') return 'could not be checked'
  if (found.leftBySnapshot) return 'may have rows that the source has deleted'
  return isFullyChecked(found) ? 'no differences' : 'checked in part'
}

function describe(report: Report<Found>): string {
  const { table, topic } = report
  if (report.result === 'not-loaded') return `${table}: nothing has been loaded from ${topic}.`
  if (report.result === 'failed') return `${table}: could not be verified. ${report.error}`
  const { rows, coverage, examples } = report
  const differences = countDifferences(rows)
  const basis = `${rowsAgreeing(rows.equal + rows.partly)} with ${counted(coverage.records, 'record')} of ${topic}`
  const verdict = differences.join(', ') || verdictOf(report)
  return [
    `${table}: ${verdict}; ${basis}.`,
    ...limitsOf(report),
    ...(report.leftBySnapshot ? [`  ${report.leftBySnapshot.message}`] : []),
    ...(examples.length ? [formatExamples(examples).replace(/^/gm, '  ')] : []),
  ].join('\n')
}

/** Compares the tables with their topics. */
export async function printVerified(resources: Resources, names: string[], json = false): Promise<void> {
  const topics = await findInputs(resources, names)
  if (!topics.length)
    throw new SyncError('FAILED', "The connector's source has no topics, so there is nothing to verify.")
  for (const topic of topics) {
    const target = topicTableOf(resources, topic)
    const report = await reportOn(target, compare(target))
    if (['differs', 'unchecked', 'failed'].includes(report.result)) process.exitCode = EXIT.failed
    await printLine(json ? JSON.stringify(report) : describe(report))
  }
}

type Options = Partial<Record<'json' | 'database' | 'repair' | 'dryRun', boolean>>

async function verifyCommand(file: string, names: string[], options: Options): Promise<void> {
  const { json, database, repair, dryRun } = options
  if ((repair && !database) || (dryRun && !repair))
    throw new SyncError('USAGE', '--repair goes with --database, and --dry-run with --repair.')
  if (!database) keepMemoryLevel(64)
  return withResources(await openConnector(file), async (resources) => {
    if (!resources.log)
      throw new SyncError('USAGE', 'verify compares tables with topics, so it needs a kafka or file source.')
    if (database) return (await import('../database-report.js')).reportOnDatabase(resources, names, options)
    return printVerified(resources, names, json)
  })
}

export function define(command: Command): void {
  command
    .argument(...FILE)
    .argument(...TABLES)
    .option('--database', 'compare with the source database, in place of the topic')
    .option('--repair', 'with --database: mend the differences')
    .option(...DRY_RUN)
    .option('--json', 'one JSON object for each table')
    .action(verifyCommand)
}
