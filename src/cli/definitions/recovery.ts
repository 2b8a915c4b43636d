import type { Command } from 'commander'
import { FILE, lazy } from '../action.js'

export function defineRecovery(program: Command): void {
  const deadLetters = program.command('dead-letters').description('records that could not be loaded')
  deadLetters
    .command('list')
    .description('show each with its reason')
    .argument(...FILE)
    .option('--json', 'one JSON object on each line, with the key and value in base64')
    .action(lazy(async () => (await import('../commands/dead-letters.js')).listCommand))
}
