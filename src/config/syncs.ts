import { Cron } from 'croner'
import { z } from 'zod'
import { cognite } from './cognite.js'
import { kafkaConnection, topicName } from './kafka.js'
import { shapingOptions } from './shaping.js'
import { table as tableOptions } from './tables.js'
import { duration, interval, size, text } from './values.js'

const read = z.strictObject({
  lookback: duration.prefault('1h').describe('How far behind its mark is_new still finds a row that commits late'),
  memory: size
    .refine((bytes) => bytes >= 128 * 2 ** 20, 'expected at least 128MiB')
    .prefault('512MiB')
    .describe('What one query may hold in memory before it spills to disk'),
})

const kafka = z.strictObject({
  type: z.literal('kafka'),
  ...kafkaConnection,
  topic: topicName,
  key: text.describe("The column whose value is the message's key"),
})

const table = tableOptions.pick({ columns: true, adopt: true }).extend({
  ...shapingOptions,
  type: z.literal('table'),
  name: text.optional().describe('schema.table; by default dbo.<name of the sync>'),
  key: z.array(text).min(1).describe('Columns that identify a row'),
})

function fires(pattern: string, timezone = 'UTC'): boolean {
  try {
    return new Cron(pattern, { timezone }).nextRun() !== null
  } catch {
    return false
  }
}

const NOT_A_SCHEDULE = 'expected a duration from 10ms to 1d, or a cron pattern such as "0 6 * * *"'
const cron = z.string().refine((pattern) => fires(pattern), NOT_A_SCHEDULE)

const sync = z.strictObject({
  query: text,
  schedule: z
    .union([interval, cron], { error: NOT_A_SCHEDULE })
    .optional()
    .describe('Without one, it runs once when the connector starts'),
  timezone: text
    .refine((zone) => fires('* * * * *', zone), 'expected a time zone such as Europe/Oslo')
    .optional()
    .describe('Of a cron pattern; by default UTC'),
  destination: z.discriminatedUnion('type', [kafka, table, cognite]),
})

const syncName = z.string().regex(/^\w[\w-]{0,99}$/)

/** Top-level keys of the connector file for reading back. */
export const readBackOptions = {
  read: read.prefault({}),
  syncs: z
    .record(syncName, sync, {
      error: ({ code }) =>
        code === 'invalid_key' ? 'expected a name of up to 100 letters, digits, - and _' : undefined,
    })
    .default({}),
}

export type SyncSettings = z.output<typeof sync>
export type KafkaOutputSettings = z.output<typeof kafka>
