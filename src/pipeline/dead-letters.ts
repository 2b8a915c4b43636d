import type { DeadLetter } from '../core/batch.js'
import { checkFormat } from '../core/checkpoint.js'
import { connectorFolder, type Lake, pathSegment } from '../core/lake.js'

const FORMAT = 1

export interface StoredLetter extends DeadLetter {
  table: string
}

type Line = Omit<StoredLetter, 'key' | 'value' | 'headers'> & {
  format: number
  key: string | null
  value: string | null
  headers?: string
}

const folderOf = (connector: string): string => `${connectorFolder(connector)}/dead-letters`

const identityOf = ({ table, topic, partition, offset, file }: StoredLetter): string =>
  JSON.stringify([table, topic, partition, offset, file])

function encode({ key, value, headers, ...facts }: StoredLetter): string {
  const base64 = (bytes: Buffer | null): string | null => bytes && bytes.toString('base64')
  const line: Line = {
    format: FORMAT,
    ...facts,
    key: base64(key),
    value: base64(value),
    headers: headers?.toString('base64'),
  }
  return `${JSON.stringify(line)}\n`
}

function decode(text: string): StoredLetter {
  const { format, key, value, headers, ...facts } = JSON.parse(text) as Line
  checkFormat('dead letter', format, FORMAT)
  const bytes = (base64: string | null): Buffer | null => (base64 === null ? null : Buffer.from(base64, 'base64'))
  return { ...facts, key: bytes(key), value: bytes(value), ...(headers && { headers: Buffer.from(headers, 'base64') }) }
}

export async function storeDeadLetters(
  lake: Lake,
  connector: string,
  table: string,
  loadId: string,
  letters: DeadLetter[],
): Promise<void> {
  if (!letters.length) return
  const content = Buffer.concat(letters.map((letter) => Buffer.from(encode({ table, ...letter }))))
  await lake.write(`${folderOf(connector)}/${pathSegment(table)}/${loadId}.jsonl`, content)
}

/** Each letter once, though a batch that was read again after a crash stored it again. */
export async function* readDeadLetters(lake: Lake, connector: string): AsyncGenerator<StoredLetter> {
  const seen = new Set<string>()
  for (const { path } of await lake.list(folderOf(connector), { recursive: true })) {
    if (!path.endsWith('.jsonl')) continue
    const lines = (await lake.read(path))?.toString().split('\n') ?? []
    for (const letter of lines.filter(Boolean).map(decode)) {
      const identity = identityOf(letter)
      if (!seen.has(identity)) yield letter
      seen.add(identity)
    }
  }
}
