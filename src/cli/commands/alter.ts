import type { Command } from 'commander'
import { alter, type Altered } from '../../operations/alter/alter.js'
import { DRY_RUN, DRY_RUN_NOTE, FILE } from '../arguments.js'
import { printLine } from '../output.js'
import { openConnector } from '../session.js'

function describe({ table, formerName, modes, removed, protected: hidden, wasUnfinished }: Altered): string {
  const changes = [
    formerName && `takes the rows of ${formerName}, which is dropped`,
    modes && `changes from mode ${modes[0]} to ${modes[1]}`,
    removed.length && `loses ${removed.join(', ')}`,
    hidden.length && `has values hashed or left out in ${hidden.join(', ')}`,
    wasUnfinished && 'finishes an earlier alter',
  ].filter(Boolean)
  return `${table} ${changes.join('; ') || 'is as the connector file says'}.`
}

async function alterCommand(file: string, name: string, { dryRun }: { dryRun?: boolean }): Promise<void> {
  for (const altered of await alter(await openConnector(file), name, { dryRun })) await printLine(describe(altered))
  await printLine(dryRun ? DRY_RUN_NOTE : 'Restart any running instances, so that they use this connector file.')
}

export function define(command: Command): void {
  command
    .argument(...FILE)
    .argument('<table>', 'its name in the connector file now, or its topic')
    .option(...DRY_RUN)
    .action(alterCommand)
}
