import type { Command } from 'commander'
import { pauseTables } from '../../operations/pause/pause.js'
import { FILE, namesOrAll, SOME_TABLES } from '../arguments.js'
import { printLine } from '../output.js'
import { openConnector } from '../session.js'

/** Defines `pause` and `resume`, which differ only in their names. */
export function define(command: Command): void {
  const isPause = command.name() === 'pause'
  const [changed, unchanged] = isPause
    ? ['is paused. No instance loads it until onelake-sync resume.', 'was paused already.']
    : ['is resumed. A running connector goes on by itself.', 'was not paused.']

  async function pauseCommand(file: string, names: string[], { all }: { all?: boolean }): Promise<void> {
    const chosen = namesOrAll(names, all)
    for (const { table, isChanged } of await pauseTables(await openConnector(file), chosen, isPause))
      await printLine(`${table} ${isChanged ? changed : unchanged}`)
  }
  command
    .argument(...FILE)
    .argument(...SOME_TABLES)
    .option('--all', 'every table of the connector')
    .action(pauseCommand)
}
