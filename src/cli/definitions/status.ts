import type { Command } from 'commander'
import { FILE, lazy } from '../action.js'

export function defineStatus(program: Command): void {
  program
    .command('status')
    .description("show each table's state, lag, last load and dead letters")
    .argument(...FILE)
    .option('--json', 'one JSON object on each line, for each table')
    .action(lazy(async () => (await import('../commands/status.js')).statusCommand))
}
