import { type FirstLoad, firstLoad, topicsToLoad } from '../../connector/dry-run.js'
import { asSyncError, SyncError } from '../../core/errors.js'
import { EXIT, type ExitStatus } from '../exit-status.js'
import { formatCount, printLine } from '../output.js'
import { openConnector, withDestination } from '../session.js'

function describe({ table, batch, statements }: FirstLoad): string {
  if (!batch) return `-- ${table}: nothing to load\n`
  const { applied, deadLetters } = batch.tally
  const heading = `-- ${table}: ${formatCount(applied)} records, ${formatCount(deadLetters)} dead letters`
  return [heading, ...statements.map((statement) => `${statement};`), ''].join('\n')
}

/** Prints the SQL for each table's first batch, and changes nothing. */
export async function dryRunCommand(file: string): Promise<ExitStatus> {
  const services = await openConnector(file)
  const log = await services.recordLog()
  const stops: string[] = []
  await withDestination(services, async (destination) => {
    for (const topic of await topicsToLoad(services, log)) {
      services.context.signal.throwIfAborted()
      await firstLoad(services, destination, log, topic).then(
        (load) => printLine(describe(load)),
        (error: unknown) => stops.push(`${topic} would stop. ${asSyncError(error).message}`),
      )
    }
  }).finally(() => log.close())
  if (stops.length) throw new SyncError('FAILED', stops.join('\n'))
  return EXIT.done
}
