import { formatCount } from '../core/wording.js'
import { dryRunFeed } from '../operations/dry-run/feeds.js'
import type { Findings, PlannedLoad } from '../operations/dry-run/planned-load.js'
import { dryRunTopics } from '../operations/dry-run/topics.js'
import { asSyncError, SyncError } from '../core/errors.js'
import { withResources } from '../operations/shared/resources.js'
import { printLine } from './output.js'
import { openConnector } from './session.js'

function describe({ table, batch, statements }: PlannedLoad): string {
  if (!batch) return `-- ${table}: nothing to load\n`
  const { applied, deadLetters } = batch.tally
  const heading = `-- ${table}: ${formatCount(applied)} records, ${formatCount(deadLetters)} dead letters`
  return [heading, ...statements.map((statement) => `${statement};`), ''].join('\n')
}

/** Prints the SQL for each table's first batch, and changes nothing. */
export async function dryRunCommand(file: string): Promise<void> {
  const services = await openConnector(file)
  const { source } = services.connector
  const stops: string[] = []
  const findings: Findings = {
    planned: (load) => printLine(describe(load)),
    wouldStop: (input, error) => stops.push(`${input} would stop. ${asSyncError(error).message}`),
  }
  await withResources(services, (resources) =>
    source?.type === 'feed'
      ? dryRunFeed(services, source, resources.destination, findings)
      : dryRunTopics(resources, findings),
  )
  if (stops.length) throw new SyncError('FAILED', stops.join('\n'))
}
