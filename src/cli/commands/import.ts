import { Presets, SingleBar } from 'cli-progress'
import type { Command } from 'commander'
import { parseReadingOptions } from '../../config/reading-options.js'
import { SyncError } from '../../core/errors.js'
import { counted } from '../../core/wording.js'
import { importFiles, type ImportRequest, type ImportResult } from '../../operations/import/import.js'
import { withResources } from '../../operations/shared/resources.js'
import { findInput, topicTableOf } from '../../operations/shared/topic-table.js'
import { DRY_RUN, DRY_RUN_NOTE, FILE, repeatable, TABLE } from '../arguments.js'
import { printLine } from '../output.js'
import { openConnector } from '../session.js'

type Options = Pick<ImportRequest, 'dryRun' | 'allowMissingColumns' | 'allowOldFiles'> & { set?: string[] }

function describe(table: string, result: ImportResult, dryRun: boolean | undefined): string[] {
  const { read, imported, taken, repeatedFiles, rescued } = result
  const leftOut = read - imported - taken
  return [
    `${dryRun ? 'Would import' : 'Imported'} ${counted(imported, 'row')} into ${table}.`,
    taken ? `  ${counted(taken, 'row')} skipped: the table has the key, or it was changed or deleted` : [],
    leftOut > 0
      ? `  ${counted(leftOut, 'row')} left out: a later row has the same key, it was erased, or where does not match`
      : [],
    repeatedFiles.map((file) => `  ${file} skipped: the table already has a file with the same content`),
    Object.entries(rescued).map(([name, count]) => `  ${counted(count, 'value')} of ${name} did not fit: see _rescued`),
    dryRun ? DRY_RUN_NOTE : [],
  ].flat()
}

async function importCommand(file: string, name: string, paths: string[], options: Options): Promise<void> {
  const reading = parseReadingOptions(options.set ?? [])
  await withResources(await openConnector(file), async (resources) => {
    if (!resources.log)
      throw new SyncError('USAGE', "import backfills a topic's table. For a feed, put the files in a period's folder.")
    const target = topicTableOf(resources, await findInput(resources, name))
    const bar = new SingleBar(
      { format: '{step} {bar} {percentage}%', stream: process.stderr, noTTYOutput: true, notTTYSchedule: 10_000 },
      Presets.shades_classic,
    )
    const onProgress = (done: number, total: number): void => bar.update(done / total, { step: 'Importing' })
    bar.start(1, 0, { step: 'Reading' })
    const result = await importFiles(target, { ...options, paths, reading, onProgress }).finally(() => bar.stop())
    await printLine(describe(target.loader.name, result, options.dryRun).join('\n'))
  })
}

export function define(command: Command): void {
  command
    .argument(...FILE)
    .argument(...TABLE)
    .argument('<paths...>', 'an export of the source table: Parquet or CSV files, or folders of them')
    .option('--set <name=value>', 'a setting for reading the files, such as dateOrder=dmy', repeatable)
    .option('--allow-missing-columns', "leave null the table's columns that the files lack")
    .option('--allow-old-files', 'import files that are older than all that the topic holds')
    .option(...DRY_RUN)
    .action(importCommand)
}
