import type { Command } from 'commander'
import { discard } from '../../../operations/dead-letters/discard.js'
import { DRY_RUN_NOTE, exiting, FILE, TABLE } from '../../action.js'
import { EXIT, type ExitStatus } from '../../exit-status.js'
import { wholeNumber } from '../../options.js'
import { formatCount, printLine } from '../../output.js'
import { openConnector } from '../../session.js'
import { formatLetters } from './list.js'

interface Options {
  partition?: string
  offset?: string
  file?: string
  dryRun?: boolean
}

async function discardCommand(file: string, name: string, options: Options): Promise<ExitStatus> {
  const [partition, offset] = [wholeNumber('partition', options.partition), wholeNumber('offset', options.offset)]
  const { table, letters } = await discard(await openConnector(file), name, { ...options, partition, offset })
  if (letters.length) {
    await printLine(formatLetters(letters))
    const note = options.dryRun ? DRY_RUN_NOTE : `${table} goes without their changes.`
    await printLine(`${formatCount(letters.length)} discarded. ${note}`)
  } else await printLine(`${table} has no dead letters.`)
  return EXIT.done
}

export function define(command: Command): void {
  command
    .argument(...FILE)
    .argument(...TABLE)
    .option('--partition <number>', 'only those of this partition')
    .option('--offset <number>', 'only the one at this offset or, in a feed, this line')
    .option('--file <path>', 'in a feed, only those of this file, as the list shows it')
    .option('--dry-run', 'say which, and change nothing')
    .action(exiting(discardCommand))
}
