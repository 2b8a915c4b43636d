import type { Message, Producer } from 'kafkajs'
import type { KafkaOutputSettings } from '../../config/syncs.js'
import type { Context } from '../../core/context.js'
import { messageOf, SyncError } from '../../core/errors.js'
import { retry } from '../../core/retry.js'
import { refuse, sameName } from '../query/syntax.js'
import type { Result } from '../reader.js'
import type { Output } from './output.js'
import { columnsOf, rowAsJson, streamText } from './stream.js'
import { textOf } from './values.js'

/** Well under the 1 MB that a broker, and Event Hubs, take in one batch by default. */
const BATCH_BYTES = 500_000
const BYTES_PER_RECORD = 32

const REMEDIES: Record<string, string> = {
  UNKNOWN_TOPIC_OR_PARTITION: 'Create the topic.',
  TOPIC_AUTHORIZATION_FAILED: 'Grant this identity the right to write to it.',
  MESSAGE_TOO_LARGE: "Raise the topic's max.message.bytes, or leave the large column out of the query.",
  INVALID_RECORD: 'A compacted topic takes no row whose key is null.',
}

function explain(error: unknown, topic: string): SyncError {
  if (error instanceof SyncError) return error
  let cause = error as { cause?: unknown; type?: string; retriable?: boolean }
  while (cause.cause) cause = cause.cause
  const remedy = REMEDIES[cause.type ?? '']
  const message = `Cannot write to topic ${topic}: ${messageOf(cause)}. ${remedy ?? 'Check the brokers.'}`
  return new SyncError(!remedy && cause.retriable ? 'UNAVAILABLE' : 'FAILED', message, { cause: error })
}

/** One JSON message for each row, in the query's order, acknowledged by all in-sync replicas. */
export class KafkaOutput implements Output {
  readonly #settings: KafkaOutputSettings
  readonly #connect: () => Promise<Producer>

  constructor(settings: KafkaOutputSettings, connect: () => Promise<Producer>) {
    this.#settings = settings
    this.#connect = connect
  }

  async deliver(result: Result, context: Context): Promise<number> {
    const { topic, key: keyName } = this.#settings
    const columns = await columnsOf(result)
    const key =
      columns.find(({ name }) => sameName(name, keyName)) ??
      refuse(`The query has no column ${keyName}, which is the messages' key. Select it, or change key.`)
    let producer: Producer | undefined
    const send = (messages: Message[]): Promise<void> =>
      retry(context, async () => {
        context.signal.throwIfAborted()
        try {
          producer ??= await this.#connect()
          await producer.send({ topic, acks: -1, messages })
        } catch (error) {
          throw explain(error, topic)
        }
      })

    const batch: Message[] = []
    let [rows, bytes] = [0, 0]
    try {
      for await (const [keys, values] of streamText(result, columns, [
        textOf(key.value, key.type),
        rowAsJson(columns),
      ])) {
        for (const [index, value] of values!.entries()) {
          const size = Buffer.byteLength(value!) + Buffer.byteLength(keys![index] ?? '') + BYTES_PER_RECORD
          if (batch.length && bytes + size > BATCH_BYTES) {
            await send(batch.splice(0))
            bytes = 0
          }
          batch.push({ key: keys![index], value })
          bytes += size
          rows++
        }
      }
      if (batch.length) await send(batch)
      return rows
    } finally {
      await producer?.disconnect().catch(() => {})
    }
  }
}
