import type { Command } from 'commander'
import { FILE, lazy } from '../action.js'

export function defineLoading(program: Command): void {
  program
    .command('demo')
    .description('load generated changes into a local warehouse, with nothing to set up')
    .option('--folder <path>', 'where it keeps its files', 'onelake-sync-demo')
    .option('--changes <count>', 'how many to generate', '300000')
    .action(lazy(async () => (await import('../commands/demo.js')).demoCommand))

  program
    .command('run')
    .description('sync the tables')
    .argument(...FILE)
    .option('--once', 'stop after loading what was there at the start')
    .option('--dry-run', "print the SQL for each table's first batch, and change nothing")
    .action(lazy(async () => (await import('../commands/run.js')).runCommand))
}
