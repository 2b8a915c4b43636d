import { mkdir, readdir, readFile, rm, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { Presets, SingleBar } from 'cli-progress'
import type { Command } from 'commander'
import { stringify } from 'yaml'
import { tableSettings } from '../../config/table-settings.js'
import { formatCount } from '../../core/wording.js'
import { run } from '../../operations/run/run.js'
import { withResources } from '../../operations/shared/resources.js'
import type { Services } from '../../connector/services.js'
import { messageOf, SyncError } from '../../core/errors.js'
import { qualifiedName } from '../../core/table.js'
import { compareWithSource } from '../../demo/compare.js'
import { generateChangeLog, type SourceTable } from '../../demo/generate.js'
import { runUntilKilled } from '../../demo/killed-run.js'
import { SHOP } from '../../demo/shop.js'
import { EmbeddedWarehouse } from '../../destinations/warehouse/embedded-warehouse.js'
import { EXIT } from '../exit-status.js'
import { formatTable, printLine } from '../output.js'
import { openConnector } from '../session.js'
import { statusOf } from './run.js'
import { printVerified } from './verify.js'

const HEADING = '# Written by onelake-sync demo, which replaces it, changes.jsonl and data/ each time.\n'
const MAX_CHANGES = 2_000_000
const BATCHES = 12

/** Only ever clears what an earlier demo left. */
async function prepareFolder(folder: string, changes: number): Promise<string> {
  const file = join(folder, 'demo.yaml')
  await mkdir(folder, { recursive: true }).catch((cause: unknown) => {
    const remedy = 'Choose another with --folder.'
    throw new SyncError('USAGE', `Cannot make the folder ${folder}: ${messageOf(cause)}. ${remedy}`, { cause })
  })
  if ((await readdir(folder)).length && !(await readFile(file, 'utf8').catch(() => '')).startsWith(HEADING)) {
    throw new SyncError('USAGE', `${folder} holds files that are not the demo's. Choose another folder with --folder.`)
  }
  await rm(join(folder, 'data'), { recursive: true, force: true })
  const settings = {
    name: 'demo',
    source: { type: 'file', path: 'changes.jsonl', format: 'kcat' },
    destination: { type: 'warehouse', path: 'data' },
    batch: { maxRecords: Math.ceil(changes / BATCHES) },
    tables: Object.fromEntries(SHOP.map(({ topic, columns }) => [topic, { columns }])),
    externalSources: { shop: { type: 'warehouse', path: 'data' } },
  }
  await writeFile(file, HEADING + stringify(settings))
  return file
}

async function loadWithProgress(services: Services, records: number): Promise<void> {
  const bar = new SingleBar(
    { format: 'Loading {bar} {percentage}%', stream: process.stderr, noTTYOutput: true },
    Presets.shades_classic,
  )
  services.context.events.on('loaded', ({ tally }) => bar.increment(tally.applied + tally.skipped))
  bar.start(records, 0)
  try {
    statusOf(await run(services, { once: true }))
    services.context.signal.throwIfAborted()
    // What the killed run had loaded is not loaded again.
    bar.update(records)
  } finally {
    bar.stop()
  }
}

/** Returns whether every table is right. */
async function printTables({ connector }: Services, sources: SourceTable[]): Promise<boolean> {
  const warehouse = new EmbeddedWarehouse(connector.destination.path!)
  const lines = []
  let allRight = true
  for (const source of sources) {
    const { table } = tableSettings(connector, source.table.topic)
    const { rows, wrong } = await compareWithSource(warehouse, table, source)
    allRight &&= !wrong
    lines.push([
      qualifiedName(table),
      formatCount(source.changes),
      formatCount(rows),
      wrong ? `${wrong} rows are WRONG` : 'every row matches',
    ])
  }
  await warehouse.close()
  await printLine(`\n${formatTable(['TABLE', 'CHANGES', 'ROWS', 'AGAINST THE SOURCE'], lines)}\n`)
  return allRight
}

async function demoCommand(options: { folder: string; changes: string }): Promise<void> {
  const wanted = Number(options.changes)
  if (!Number.isInteger(wanted) || wanted < 100 || wanted > MAX_CHANGES) {
    throw new SyncError('USAGE', `--changes: expected a whole number from 100 to ${MAX_CHANGES}.`)
  }
  const file = await prepareFolder(options.folder, wanted)
  process.stderr.write(`Generating ${formatCount(wanted)} Debezium changes in ${options.folder}\n`)
  const sources = await generateChangeLog(join(options.folder, 'changes.jsonl'), wanted)
  const total = (figure: 'changes' | 'records'): number => sources.reduce((sum, source) => sum + source[figure], 0)

  const services = await openConnector(file)
  const startMs = performance.now()
  if (await runUntilKilled(file, services.context.signal))
    await printLine('Killed the connector (SIGKILL) just after its first load. Starting it again.')
  await loadWithProgress(services, total('records'))
  const seconds = (performance.now() - startMs) / 1000
  if (!(await printTables(services, sources))) return void (process.exitCode = EXIT.failed)
  const query = `SELECT status, count(*) AS orders, sum(amount) AS amount FROM ext_onelake('shop', 'orders') GROUP BY status`
  await printLine(`Loaded ${formatCount(total('changes'))} changes in ${seconds.toFixed(1)} s, with both starts.`)
  await printLine(`\n$ onelake-sync verify ${JSON.stringify(file)}`)
  await withResources(await openConnector(file), (resources) => printVerified(resources, []))
  await printLine(`\nQuery them:\n  npx onelake-sync read ${JSON.stringify(file)} "${query}"`)
  await printLine(`or open ${join(options.folder, 'data', 'warehouse.duckdb')} in DuckDB.`)
}

export function define(command: Command): void {
  command
    .option('--folder <path>', 'where it keeps its files', 'onelake-sync-demo')
    .option('--changes <count>', 'how many to generate', '300000')
    .action(demoCommand)
}
