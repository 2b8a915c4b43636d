import type { Command } from 'commander'
import { formatCount } from '../../../core/wording.js'
import { discard, type DiscardRequest } from '../../../operations/dead-letters/discard.js'
import { DRY_RUN_NOTE, FILE, TABLE } from '../../arguments.js'
import { placeNumber } from '../../options.js'
import { printLine } from '../../output.js'
import { openConnector } from '../../session.js'
import { formatLetters } from './list.js'

async function discardCommand(file: string, name: string, options: DiscardRequest): Promise<void> {
  const { table, letters } = await discard(await openConnector(file), name, options)
  if (letters.length) {
    await printLine(formatLetters(letters))
    const note = options.dryRun ? DRY_RUN_NOTE : `${table} goes without their changes.`
    await printLine(`${formatCount(letters.length)} discarded. ${note}`)
  } else await printLine(`${table} has no dead letters.`)
}

export function define(command: Command): void {
  command
    .argument(...FILE)
    .argument(...TABLE)
    .option('--partition <number>', 'only those of this partition', placeNumber('partition'))
    .option('--offset <number>', 'only the one at this offset or, in a feed, this line', placeNumber('offset'))
    .option('--file <path>', 'in a feed, only those of this file, as the list shows it')
    .option('--dry-run', 'say which, and change nothing')
    .action(discardCommand)
}
