import { setFlagsFromString } from 'node:v8'
import type { Command } from 'commander'
import { run, type RunResult } from '../../operations/run/run.js'
import { SyncError } from '../../core/errors.js'
import { FILE } from '../arguments.js'
import { EXIT } from '../exit-status.js'
import { openConnector } from '../session.js'

export function statusOf({ stopped, deadLetters, heldBack }: RunResult): number {
  if (stopped.size)
    throw new SyncError('FAILED', [...stopped].map(([table, { message }]) => `${table} stopped. ${message}`).join('\n'))
  return deadLetters || heldBack ? EXIT.deadLetters : EXIT.done
}

async function runCommand(file: string, { once = false, dryRun = false }): Promise<void> {
  if (dryRun) return (await import('../dry-run.js')).dryRunCommand(file)
  const services = await openConnector(file, { endless: !once, logLevel: 'info' })
  // The heap is so small that V8 would leave it no room to grow, and collect all of it several times a second.
  services.context.events.once('loaded', () => setFlagsFromString('--heap-growing-percent=150'))
  process.exitCode = statusOf(await run(services, { once }))
  // A scheduler must not take a run that was cut short for one that loaded everything.
  if (once) services.context.signal.throwIfAborted()
}

export function define(command: Command): void {
  command
    .argument(...FILE)
    .option('--once', 'stop after loading what was there at the start')
    .option('--dry-run', "print the SQL for each table's first batch, and change nothing")
    .action(runCommand)
}
