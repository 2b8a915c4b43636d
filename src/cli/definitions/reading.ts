import { type Command, Option } from 'commander'
import { FILE, lazy } from '../action.js'

export function defineReading(program: Command): void {
  const format = new Option('--format <format>', "by default the output file's, a table on a terminal, or JSON Lines")
  program
    .command('read')
    .description('run a query over the external sources')
    .argument(...FILE)
    .argument('<sql>', "a query in DuckDB's dialect, with ext_onelake and is_new")
    .option('--preview', 'leave the is_new marks where they are')
    .option('-o, --output <file>', 'write a .csv, .parquet or .jsonl file')
    .addOption(format.choices(['table', 'jsonl', 'csv', 'parquet']))
    .action(lazy(async () => (await import('../commands/read.js')).readCommand))

  const cursors = program.command('cursors').description('the marks of is_new')
  cursors
    .command('list')
    .description('show where each cursor stands')
    .argument(...FILE)
    .option('--json', 'one JSON object on each line')
    .action(lazy(async () => (await import('../commands/cursors.js')).listCommand))
  cursors
    .command('reset')
    .description('rewind cursors, so that their next run reads everything')
    .argument(...FILE)
    .argument('[name]', 'the name given to is_new')
    .option('--sync <sync>', "a sync's cursors, in place of those of read")
    .option('--all', 'every cursor of the connector')
    .action(lazy(async () => (await import('../commands/cursors.js')).resetCommand))
}
