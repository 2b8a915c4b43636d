import type { Command } from 'commander'
import { counted } from '../../core/wording.js'
import { pruneTable } from '../../operations/prune/prune.js'
import { withResources } from '../../operations/shared/resources.js'
import { findInputs, topicTableOf } from '../../operations/shared/topic-table.js'
import { DRY_RUN, DRY_RUN_NOTE, FILE, TABLE } from '../arguments.js'
import { parseTime } from '../options.js'
import { printLine } from '../output.js'
import { openConnector } from '../session.js'

async function pruneCommand(
  file: string,
  name: string,
  { notSeenSince, dryRun }: { notSeenSince: string; dryRun?: boolean },
): Promise<void> {
  const sinceMs = parseTime('--not-seen-since', notSeenSince)
  await withResources(await openConnector(file), async (resources) => {
    for (const topic of await findInputs(resources, [name])) {
      const target = topicTableOf(resources, topic)
      const rows = counted(await pruneTable(target, sinceMs, { dryRun }), 'row')
      const which = `${rows} of ${target.loader.name} that had no change since ${new Date(sinceMs).toISOString()}`
      await printLine(dryRun ? `Would delete ${which}. ${DRY_RUN_NOTE}` : `Deleted ${which}.`)
    }
  })
}

export function define(command: Command): void {
  command
    .argument(...FILE)
    .argument(...TABLE)
    .requiredOption('--not-seen-since <time>', 'a time in the source, such as the start of the last snapshot')
    .option(...DRY_RUN)
    .action(pruneCommand)
}
