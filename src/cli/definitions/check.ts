import type { Command } from 'commander'
import { FILE, lazy } from '../action.js'

export function defineCheck(program: Command): void {
  program
    .command('check')
    .description('try every connection and permission')
    .argument(...FILE)
    .action(lazy(async () => (await import('../commands/check.js')).checkCommand))
}
