import type { Command } from 'commander'
import { gatherChecks } from '../../operations/check/steps.js'
import type { Check } from '../../core/checks.js'
import { messageOf } from '../../core/errors.js'
import { redact } from '../../core/redaction.js'
import { FILE } from '../arguments.js'
import { EXIT } from '../exit-status.js'
import { printLine } from '../output.js'
import { openConnector } from '../session.js'

async function checkCommand(file: string): Promise<void> {
  const services = await openConnector(file)
  return services.withDestination(async (destination) => {
    const steps = await gatherChecks(services, destination)
    const width = Math.max(...steps.map(({ name }) => name.length))
    const failed = new Set<Check>()
    for (const step of steps) {
      services.context.signal.throwIfAborted()
      const lacking = step.needs?.find((check) => failed.has(check))
      const [verdict, found]: [string, string] = lacking
        ? ['skipped', `needs ${lacking.name}`]
        : await step.run().then(
            (result) => (typeof result === 'string' ? ['ok', result] : ['warning', result.warning]),
            (error: unknown) => ['FAILED', messageOf(error)],
          )
      if (verdict === 'FAILED') failed.add(step)
      const indented = found.replaceAll('\n', `\n${' '.repeat(width + 11)}`)
      await printLine(redact(`${verdict.padEnd(7)}  ${step.name.padEnd(width)}  ${indented}`))
    }
    if (failed.size) process.exitCode = EXIT.failed
  })
}

export function define(command: Command): void {
  command.argument(...FILE).action(checkCommand)
}
