import type { Command } from 'commander'
import type { DeadLetter } from '../../../core/batch.js'
import { readDeadLetters } from '../../../pipeline/dead-letters.js'
import { FILE } from '../../arguments.js'
import { formatTable, printLine } from '../../output.js'
import { openConnector } from '../../session.js'

type Listed = Pick<DeadLetter, 'topic' | 'partition' | 'offset' | 'reason' | 'file'>

export const formatLetters = (letters: Listed[]): string =>
  formatTable(
    [letters.some(({ file }) => file) ? 'FILE' : 'TOPIC', 'PARTITION', 'OFFSET', 'REASON'],
    letters.map(({ topic, partition, offset, reason, file }) => [file ?? topic, partition, offset, reason]),
  )

async function listCommand(file: string, { json = false }: { json?: boolean }): Promise<void> {
  const services = await openConnector(file)
  const letters: Listed[] = []
  await services.withDestination(async ({ lake }) => {
    for await (const letter of readDeadLetters(lake, services.connector.name)) {
      const { topic, partition, offset, reason, table, key, value } = letter
      const facts = { topic, partition, offset, reason, table, file: letter.file }
      if (!json) letters.push(facts)
      else
        await printLine(
          JSON.stringify({ ...facts, key: key && key.toString('base64'), value: value && value.toString('base64') }),
        )
    }
  })
  if (!json) await printLine(letters.length ? formatLetters(letters) : 'No dead letters.')
}

export function define(command: Command): void {
  command
    .argument(...FILE)
    .option('--json', 'one JSON object on each line, with the key and value in base64')
    .action(listCommand)
}
