import type { Command } from 'commander'
import type { Connector } from '../../config/connector.js'
import { SyncError } from '../../core/errors.js'
import { counted } from '../../core/wording.js'
import { erase } from '../../operations/erase/erase.js'
import { DRY_RUN, DRY_RUN_NOTE, FILE, repeatable, TABLE } from '../arguments.js'
import { printLine } from '../output.js'
import { openConnector } from '../session.js'

function parseKey(text: string): [column: string, value: string] {
  const at = text.indexOf('=')
  if (at > 0) return [text.slice(0, at), text.slice(at + 1)]
  throw new SyncError('USAGE', '--key: expected COLUMN=VALUE, such as id=7.')
}

/** Where the key's values can outlast the command. */
function keptElsewhere({ destination: { path, type }, source, syncs, hashKey }: Connector): string[] {
  return [
    !path &&
      type === 'warehouse' &&
      "Fabric keeps the warehouse's earlier versions for time travel: 30 days, unless its data retention was set to between 1 and 120.",
    !path &&
      type === 'warehouse' &&
      'A staging table that a crash left is dropped by the first load that comes six hours or more after it.',
    !path && "OneLake's soft delete keeps removed files for 7 days, unless the workspace was set to between 1 and 365.",
    path &&
      type === 'warehouse' &&
      'warehouse.duckdb can hold the bytes in free blocks until they are used again. COPY FROM DATABASE makes a file without them.',
    !hashKey &&
      'The checkpoint has a digest of the key. With no hashKey, its readers could find a short key by trying every value.',
    source?.type === 'kafka' && 'Kafka keeps its records for as long as the topic says.',
    source?.type === 'file' && 'The change log is not changed.',
    source?.type === 'feed' &&
      "The feed's own files and their kept originals are not changed, and stay until you delete them.",
    Object.keys(syncs).length > 0 && 'What syncs have delivered elsewhere is not changed.',
  ].filter((line) => typeof line === 'string' && line) as string[]
}

async function eraseCommand(
  file: string,
  name: string,
  { key, dryRun }: { key: string[]; dryRun?: boolean },
): Promise<void> {
  const given = key.map(parseKey)
  const services = await openConnector(file)
  for (const { table, rows, deadLetters, files } of await erase(services, name, given, { dryRun })) {
    const places = `${counted(rows, 'row')} of ${table}, ${counted(deadLetters, 'dead letter')} and ${counted(files, 'archived or staged file')}`
    await printLine(`${dryRun ? 'Would erase' : 'Erased'} the key from ${places}.`)
  }
  await printLine(dryRun ? DRY_RUN_NOTE : 'It will not be loaded again.')
  await printLine(['What is still kept elsewhere:', ...keptElsewhere(services.connector)].join('\n  '))
}

export function define(command: Command): void {
  command
    .argument(...FILE)
    .argument(...TABLE)
    .requiredOption('--key <column=value>', 'once for each column of the key', repeatable)
    .option(...DRY_RUN)
    .action(eraseCommand)
}
