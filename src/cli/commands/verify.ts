import type { Command } from 'commander'
import { withResources } from '../../operations/shared/resources.js'
import { asSyncError, SyncError } from '../../core/errors.js'
import { redact } from '../../core/redaction.js'
import { DIFFERENCES } from '../../operations/verify/comparison.js'
import { findInputs, type TopicTable, topicTableOf } from '../../operations/shared/topic-table.js'
import { type Verification, verifyTable } from '../../operations/verify/verify.js'
import { exiting, FILE, TABLES } from '../action.js'
import { EXIT, type ExitStatus } from '../exit-status.js'
import { formatCount, formatTable, printLine } from '../output.js'
import { openConnector } from '../session.js'

type Report = { table: string; topic: string } & (
  ({ result: 'equal' | 'differs' } & Verification) | { result: 'not-loaded' } | { result: 'failed'; error: string }
)

async function reportOn(target: TopicTable): Promise<Report> {
  const names = { table: target.loader.name, topic: target.topic }
  try {
    const found = await verifyTable(target)
    if (!found) return { ...names, result: 'not-loaded' }
    return { ...names, result: DIFFERENCES.some((kind) => found.rows[kind]) ? 'differs' : 'equal', ...found }
  } catch (error) {
    target.context.signal.throwIfAborted()
    return { ...names, result: 'failed', error: redact(asSyncError(error).message) }
  }
}

const counted = (count: number, noun: string): string => `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`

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
    [rows.unordered, 'row', 'not checked: the key is in several partitions'],
    [rows.changing, 'row', 'not checked: changed by the connector meanwhile'],
  ]
  return limits.flatMap(([count, noun, text]) => (count ? `  ${counted(count, noun)} ${text}` : []))
}

function describe(report: Report): string {
  const { table, topic } = report
  if (report.result === 'not-loaded') return `${table}: nothing has been loaded from ${topic}.`
  if (report.result === 'failed') return `${table}: could not be verified. ${report.error}`
  const { rows, coverage, examples } = report
  const differences = DIFFERENCES.flatMap((kind) => (rows[kind] ? `${formatCount(rows[kind])} ${kind}` : []))
  const agreeing = rows.equal + rows.partly
  const basis = `${counted(agreeing, 'row')} ${agreeing === 1 ? 'agrees' : 'agree'} with ${counted(coverage.records, 'record')} of ${topic}`
  const unchecked = rows.uncovered + rows.unordered + rows.changing
  const verdict = differences.join(', ') || (unchecked ? 'no differences in what could be checked' : 'no differences')
  const cells = examples.map(({ difference, row, columns = [] }) => [
    difference,
    JSON.stringify(row),
    columns.join(', '),
  ])
  return [
    `${table}: ${verdict}; ${basis}.`,
    ...limitsOf(report),
    ...(cells.length ? [formatTable(['FOR EXAMPLE', 'ROW', 'COLUMNS'], cells).replace(/^/gm, '  ')] : []),
  ].join('\n')
}

async function verifyCommand(file: string, names: string[], { json = false }: { json?: boolean }): Promise<ExitStatus> {
  return withResources(await openConnector(file), async (resources) => {
    if (!resources.log)
      throw new SyncError('USAGE', 'verify compares tables with topics, so it needs a kafka or file source.')
    const topics = await findInputs(resources, names)
    if (!topics.length)
      throw new SyncError('FAILED', "The connector's source has no topics, so there is nothing to verify.")
    let status: ExitStatus = EXIT.done
    for (const topic of topics) {
      const report = await reportOn(topicTableOf(resources, topic))
      if (report.result === 'differs' || report.result === 'failed') status = EXIT.failed
      await printLine(json ? JSON.stringify(report) : describe(report))
    }
    return status
  })
}

export function define(command: Command): void {
  command
    .argument(...FILE)
    .argument(...TABLES)
    .option('--json', 'one JSON object for each table')
    .action(exiting(verifyCommand))
}
