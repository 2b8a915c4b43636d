import type { Command } from 'commander'
import { FILE, lazy } from '../action.js'

const TABLE = ['<table>', 'the table, or its topic'] as const
const TABLES = ['[tables...]', 'tables or their topics; by default all'] as const

export function defineRecovery(program: Command): void {
  program
    .command('verify')
    .description('compare the tables with what their topics still hold')
    .argument(...FILE)
    .argument(...TABLES)
    .option('--json', 'one JSON object for each table')
    .action(lazy(async () => (await import('../commands/verify.js')).verifyCommand))

  program
    .command('reset')
    .description('load a table again, or let it read on after a gap')
    .argument(...FILE)
    .argument(...TABLE)
    .option('--from <where>', 'start (the default), end, or a time such as 2026-03-01T08:00:00Z')
    .option('--discard-rows', 'empty the table even if the source cannot supply its rows again')
    .option('--accept-gap', 'keep the rows, and skip what was deleted from the topic or lies before --from')
    .option('--partition <number>', 'with --accept-gap, skip in this partition alone')
    .option('--take-over', 'make this connector the owner of a table that another one loaded')
    .action(lazy(async () => (await import('../commands/reset.js')).resetCommand))

  const deadLetters = program.command('dead-letters').description('records that could not be loaded')
  deadLetters
    .command('list')
    .description('show each with its reason')
    .argument(...FILE)
    .option('--json', 'one JSON object on each line, with the key and value in base64')
    .action(lazy(async () => (await import('../commands/dead-letters.js')).listCommand))
  deadLetters
    .command('replay')
    .description('load those that can be read now, without undoing a newer change')
    .argument(...FILE)
    .argument(...TABLES)
    .option('--dry-run', 'say what would happen, and change nothing')
    .option('--json', 'one JSON object for each dead letter')
    .action(lazy(async () => (await import('../commands/replay.js')).replayCommand))
  deadLetters
    .command('discard')
    .description('take those that will never be read off the list; by default all of a table')
    .argument(...FILE)
    .argument(...TABLE)
    .option('--partition <number>', 'only those of this partition')
    .option('--offset <number>', 'only the one at this offset or, in a feed, this line')
    .option('--file <path>', 'in a feed, only those of this file, as the list shows it')
    .option('--dry-run', 'say which, and change nothing')
    .action(lazy(async () => (await import('../commands/discard.js')).discardCommand))
}
