import { readDeadLetters } from '../../pipeline/dead-letters.js'
import { EXIT, type ExitStatus } from '../exit-status.js'
import { formatTable, printLine } from '../output.js'
import { openConnector, withDestination } from '../session.js'

export async function listCommand(file: string, { json = false }: { json?: boolean }): Promise<ExitStatus> {
  const services = await openConnector(file)
  const rows: (string | number)[][] = []
  await withDestination(services, async ({ lake }) => {
    for await (const { topic, partition, offset, reason, table, file, key, value } of readDeadLetters(
      lake,
      services.connector.name,
    )) {
      if (!json) rows.push([file ?? topic, partition, offset, reason])
      else
        await printLine(
          JSON.stringify({
            topic,
            partition,
            offset,
            reason,
            table,
            file,
            key: key && key.toString('base64'),
            value: value && value.toString('base64'),
          }),
        )
    }
  })
  if (!json)
    await printLine(rows.length ? formatTable(['TOPIC', 'PARTITION', 'OFFSET', 'REASON'], rows) : 'No dead letters.')
  return EXIT.done
}
