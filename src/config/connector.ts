import { z } from 'zod'
import { isPattern } from '../core/name-patterns.js'
import { database } from './database.js'
import { destination, externalSource } from './destinations.js'
import { azureOptions } from './fabric.js'
import { feedSource } from './feed.js'
import { fileSource } from './file-source.js'
import { kafkaSource } from './kafka.js'
import { readBackOptions } from './syncs.js'
import { maxRecords, table, tableDefaults } from './tables.js'
import { interval, secret, size, text, wholeNumber } from './values.js'

const batch = z.strictObject({
  maxRecords: maxRecords.default(100_000),
  every: interval.optional().describe('5m on Fabric and 1s in a folder, unless set'),
  memory: size
    .refine((bytes) => bytes >= 2 ** 20 && bytes <= 2 ** 32, 'expected a size from 1MiB to 4GiB')
    .prefault('192MiB')
    .describe('The most that one instance buffers, over all tables'),
  concurrentLoads: wholeNumber(1, 64).default(4),
})

export const connectorSchema = z.strictObject({
  name: z
    .string()
    .regex(/^\w[\w.-]{0,199}$/, 'expected up to 200 letters, digits, dots, dashes and underscores')
    .describe('Also the consumer group'),
  source: z.discriminatedUnion('type', [kafkaSource, fileSource, feedSource]).optional(),
  destination,
  database: database.optional(),
  ...azureOptions,
  batch: batch.prefault({}),
  hashKey: secret.optional().describe('The secret under which the columns in hash are hashed'),
  tables: z.record(z.string(), table.nullable()).default({}),
  tableDefaults: tableDefaults.default({}),
  deadLetters: z.strictObject({ maxInARow: wholeNumber(1, 1_000_000).default(1000) }).prefault({}),
  giveUpAfter: interval
    .prefault('5m')
    .describe('How long a command that ends, such as run --once, waits out an outage'),
  stopTimeout: interval.prefault('25s').describe('How long a stop waits for the loads in flight'),
  metrics: z.strictObject({ port: wholeNumber(0, 65_535).optional(), host: text.default('127.0.0.1') }).prefault({}),
  externalSources: z.record(z.string(), externalSource).default({}),
  ...readBackOptions,
})

type Settings = z.output<typeof connectorSchema>

export interface Connector extends Settings {
  /** The entries under `tables` whose keys have a star. They are not in `tables`. */
  tablePatterns: Settings['tables']
  /** Set by whoever can read secrets. */
  readHashKey?: () => Promise<string>
}

export function asConnector(settings: Settings): Connector {
  const entries = (arePatterns: boolean): Settings['tables'] =>
    Object.fromEntries(Object.entries(settings.tables).filter(([key]) => isPattern(key) === arePatterns))
  return { ...settings, tables: entries(false), tablePatterns: entries(true) }
}

/** A connector file's content, as an object. */
export type ConnectorInput = z.input<typeof connectorSchema>
