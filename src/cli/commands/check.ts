import { gatherChecks } from '../../connector/checks/gather.js'
import { messageOf } from '../../core/errors.js'
import { redact } from '../../core/redaction.js'
import { EXIT, type ExitStatus } from '../exit-status.js'
import { printLine } from '../output.js'
import { openConnector, withDestination } from '../session.js'

export async function checkCommand(file: string): Promise<ExitStatus> {
  const services = await openConnector(file)
  return withDestination(services, async (destination) => {
    const chains = await gatherChecks(services, destination)
    const width = Math.max(...chains.flat().map(({ name }) => name.length))
    let status: ExitStatus = EXIT.done
    for (const chain of chains) {
      let failed: string | undefined
      for (const check of chain) {
        services.context.signal.throwIfAborted()
        const [verdict, found]: [string, string] = failed
          ? ['skipped', `needs ${failed}`]
          : await check.run().then(
              (result) => ['ok', result],
              (error: unknown) => ['FAILED', messageOf(error)],
            )
        if (verdict === 'FAILED') [failed, status] = [check.name, EXIT.failed]
        await printLine(redact(`${verdict.padEnd(7)}  ${check.name.padEnd(width)}  ${found}`))
      }
    }
    return status
  })
}
