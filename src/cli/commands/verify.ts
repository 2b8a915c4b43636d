import { withSite } from '../../connector/recovery.js'
import { asSyncError, SyncError } from '../../core/errors.js'
import { redact } from '../../core/redaction.js'
import { DIFFERENCES } from '../../recovery/comparison.js'
import { findInputs, type Subject, subjectOf } from '../../recovery/subject.js'
import { type Verification, verifyTable } from '../../recovery/verify.js'
import { EXIT, type ExitStatus } from '../exit-status.js'
import { formatCount, formatTable, printLine } from '../output.js'
import { openConnector } from '../session.js'

type Report = { table: string; topic: string } & (
  ({ result: 'equal' | 'differs' } & Verification) | { result: 'not-loaded' } | { result: 'failed'; error: string }
)

async function reportOn(subject: Subject): Promise<Report> {
  const names = { table: subject.loader.name, topic: subject.topic }
  try {
    const found = await verifyTable(subject)
    if (!found) return { ...names, result: 'not-loaded' }
    return { ...names, result: DIFFERENCES.some((kind) => found.rows[kind]) ? 'differs' : 'equal', ...found }
  } catch (error) {
    subject.context.signal.throwIfAborted()
    return { ...names, result: 'failed', error: redact(asSyncError(error).message) }
  }
}

function limitsOf({ rows, coverage }: Verification): string[] {
  const limits: [number, string][] = [
    [coverage.offsetsBefore, 'offsets come before what could be read (retention, or a reset)'],
    [coverage.offsetsEmpty, 'offsets hold no record (compaction, or transactions)'],
    [coverage.deadLetters, 'records are dead letters, and were left out'],
    [coverage.unreadable, 'records that were loaded cannot be read now (a changed setting, or a lost schema)'],
    [rows.uncovered, 'rows were not checked: the topic no longer holds their records'],
    [rows.partly, 'rows were checked but for large values that are older than the log'],
    [rows.unordered, 'rows were not checked: their keys are in several partitions'],
    [rows.changing, 'rows were not checked: the connector was changing them'],
  ]
  return limits.flatMap(([count, text]) => (count ? `  ${formatCount(count)} ${text}` : []))
}

function describe(report: Report): string {
  const { table, topic } = report
  if (report.result === 'not-loaded') return `${table}: nothing has been loaded from ${topic}.`
  if (report.result === 'failed') return `${table}: could not be verified. ${report.error}`
  const { rows, coverage, examples } = report
  const differences = DIFFERENCES.flatMap((kind) => (rows[kind] ? `${formatCount(rows[kind])} ${kind}` : []))
  const basis = `${formatCount(rows.equal + rows.partly)} rows agree with ${formatCount(coverage.records)} records of ${topic}`
  const cells = examples.map(({ difference, row, columns = [] }) => [
    difference,
    JSON.stringify(row),
    columns.join(', '),
  ])
  return [
    `${table}: ${differences.join(', ') || 'no differences'}; ${basis}.`,
    ...limitsOf(report),
    ...(cells.length ? [formatTable(['FOR EXAMPLE', 'ROW', 'COLUMNS'], cells).replace(/^/gm, '  ')] : []),
  ].join('\n')
}

export async function verifyCommand(
  file: string,
  names: string[],
  { json = false }: { json?: boolean },
): Promise<ExitStatus> {
  return withSite(await openConnector(file), async (site) => {
    if (!site.log)
      throw new SyncError('USAGE', 'verify compares tables with topics, so it needs a kafka or file source.')
    const topics = await findInputs(site, names)
    if (!topics.length)
      throw new SyncError('FAILED', "None of the connector's topics exists, so there is nothing to verify.")
    let status: ExitStatus = EXIT.done
    for (const topic of topics) {
      const report = await reportOn(subjectOf(site, topic))
      if (report.result === 'differs' || report.result === 'failed') status = EXIT.failed
      await printLine(json ? JSON.stringify(report) : describe(report))
    }
    return status
  })
}
