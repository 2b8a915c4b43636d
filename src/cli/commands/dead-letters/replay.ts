import type { Command } from 'commander'
import { formatCount } from '../../../core/wording.js'
import { withResources } from '../../../operations/shared/resources.js'
import { messageOf, SyncError } from '../../../core/errors.js'
import { replayTable, topicsWithLetters } from '../../../operations/dead-letters/replay.js'
import { findInputs, topicTableOf } from '../../../operations/shared/topic-table.js'
import { DRY_RUN, DRY_RUN_NOTE, FILE, TABLES } from '../../arguments.js'
import { EXIT } from '../../exit-status.js'
import { formatTable, printLine } from '../../output.js'
import { openConnector } from '../../session.js'

const FEED_ADVICE =
  "A feed's dead letters are not replayed. Correct the file: its period is then loaded again, and they leave the list. Or give them up with onelake-sync dead-letters discard."

async function replayCommand(
  file: string,
  names: string[],
  { dryRun = false, json = false }: { dryRun?: boolean; json?: boolean },
): Promise<void> {
  const rows: (string | number)[][] = []
  const counts = { replayed: 0, superseded: 0, kept: 0 }
  const failures: string[] = []
  await withResources(await openConnector(file), async (resources) => {
    if (resources.connector.source?.type === 'feed') throw new SyncError('USAGE', FEED_ADVICE)
    for (const topic of names.length ? await findInputs(resources, names) : await topicsWithLetters(resources)) {
      const target = topicTableOf(resources, topic)
      try {
        for await (const each of replayTable(target, { dryRun })) {
          counts[each.outcome]++
          if (json) await printLine(JSON.stringify(each))
          else rows.push([topic, each.partition, each.offset, each.outcome, each.reason ?? ''])
        }
      } catch (error) {
        resources.context.signal.throwIfAborted()
        failures.push(`The dead letters of ${target.loader.name} were not replayed. ${messageOf(error)}`)
      }
    }
  })
  if (rows.length) {
    const summary = Object.entries(counts).map(([outcome, count]) => `${formatCount(count)} ${outcome}`)
    await printLine(formatTable(['TOPIC', 'PARTITION', 'OFFSET', 'OUTCOME', 'REASON'], rows))
    await printLine(`${summary.join(', ')}.${dryRun ? ` ${DRY_RUN_NOTE}` : ''}`)
    if (counts.kept) await printLine('Give up those that will never be read with onelake-sync dead-letters discard.')
  } else if (!json && !failures.length) await printLine('No dead letters.')
  if (failures.length) throw new SyncError('FAILED', failures.join('\n'))
  if (counts.kept) process.exitCode = EXIT.deadLetters
}

export function define(command: Command): void {
  command
    .argument(...FILE)
    .argument(...TABLES)
    .option(...DRY_RUN)
    .option('--json', 'one JSON object for each dead letter')
    .action(replayCommand)
}
