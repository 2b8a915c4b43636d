import { SyncError } from '../core/errors.js'
import { counted } from '../core/wording.js'
import { withDatabase } from '../database/connect.js'
import { fromDatabase, type TopicOrigin, originOf } from '../operations/database/origins.js'
import { type DatabaseComparison, type Request, verifyAgainstDatabase } from '../operations/database/verify-database.js'
import { mapSideBySide } from '../operations/shared/resources.js'
import { findInputs, type Resources, topicTableOf } from '../operations/shared/topic-table.js'
import { DIFFERENCES } from '../operations/verify/findings.js'
import { DRY_RUN_NOTE } from './arguments.js'
import { countDifferences, formatExamples, type Report, reportOn, rowsAgreeing } from './verify-report.js'
import { EXIT } from './exit-status.js'
import { printLine } from './output.js'

type Found =
  ({ result: 'equal' | 'differs' | 'repaired' } & DatabaseComparison) | { result: 'not-loaded' | 'other-database' }

async function compare(origin: TopicOrigin, request: Request | undefined): Promise<Found> {
  const found = request && (await verifyAgainstDatabase(origin, request))
  if (!found) return { result: request ? 'not-loaded' : 'other-database' }
  const differs = DIFFERENCES.some((kind) => found.rows[kind])
  const isMended = found.repaired !== undefined && !request.dryRun
  const result = found.lackedColumns.length || (differs && !isMended) ? 'differs' : differs ? 'repaired' : 'equal'
  return { result, ...found }
}

function describe(report: Report<Found>, { repair, dryRun }: Request): string {
  const { table, topic } = report
  if ('error' in report) return `${table}: could not be verified. ${report.error}`
  if (!('rows' in report))
    return `${table}: ${report.result === 'not-loaded' ? `nothing has been loaded from ${topic}` : `not compared, since ${topic} comes from another database`}.`
  const { rows, source, examples, lackedColumns, uncomparedColumns, repaired } = report
  const differences = countDifferences(rows)
  const verdict = [
    ...differences,
    ...(lackedColumns.length ? [`${counted(lackedColumns.length, 'column')} missing`] : []),
  ]
  const notes = [
    rows.pending && `${counted(rows.pending, 'row')} on the way: the topic has a later change`,
    lackedColumns.length &&
      `No column for ${lackedColumns.join(', ')}. Take a snapshot to bring it, or list it under exclude`,
    uncomparedColumns.length && `Not compared, because of their types: ${uncomparedColumns.join(', ')}`,
    examples.length && formatExamples(examples),
    repaired &&
      (dryRun ? `Would repair ${counted(repaired, 'row')}. ${DRY_RUN_NOTE}` : `Repaired ${counted(repaired, 'row')}.`),
    repair &&
      repaired === undefined &&
      differences.length &&
      'Not repaired: in mode append the table keeps events as they came',
  ]
  return [
    `${table}: ${verdict.join(', ') || 'no differences'}; ${rowsAgreeing(rows.equal)} with ${source}.`,
    ...notes.flatMap((note) => (note ? note.replace(/^/gm, '  ') : [])),
  ].join('\n')
}

/** `verify --database`. */
export async function reportOnDatabase(
  resources: Resources,
  names: string[],
  { json, repair, dryRun }: { json?: boolean; repair?: boolean; dryRun?: boolean },
): Promise<void> {
  const { connector, context, readSecret } = resources.services
  const settings = connector.database
  if (!settings)
    throw new SyncError('USAGE', 'verify --database needs database: { url: { env: NAME } } in the connector file.')
  const request = { url: await readSecret(settings.url), settings, repair, dryRun }
  const server = await withDatabase(request.url, context, (database) => database.server())
  // All topics, since only the others show that a named one might come from another database.
  const wanted = await findInputs(resources, names)
  const topics = [...new Set([...wanted, ...(await findInputs(resources, []))])]
  const origins = await mapSideBySide(topics, (topic) => originOf(topicTableOf(resources, topic)))
  const ours = fromDatabase(origins, server, settings)
  let compared = 0
  for (const origin of origins.slice(0, wanted.length).filter(({ isNoTable }) => !isNoTable)) {
    const report = await reportOn(origin.target, compare(origin, ours.includes(origin) ? request : undefined))
    if (report.result !== 'other-database') compared++
    if (['differs', 'failed', 'not-loaded'].includes(report.result)) process.exitCode = EXIT.failed
    await printLine(json ? JSON.stringify(report) : describe(report, request))
  }
  if (!compared)
    throw new SyncError('FAILED', 'None of the topics comes from database.url, so there is nothing to verify.')
}
