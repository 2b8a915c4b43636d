import type { Command } from 'commander'
import { FILE, lazy } from '../action.js'

export function defineLoading(program: Command): void {
  program
    .command('run')
    .description('sync the tables')
    .argument(...FILE)
    .option('--once', 'stop after loading what was there at the start')
    .action(lazy(async () => (await import('../commands/run.js')).runCommand))
}
