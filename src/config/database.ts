import { z } from 'zod'
import { duration, httpUrl, secret, text } from './values.js'

export const database = z
  .strictObject({
    url: secret.describe('postgres://, mysql:// or sqlserver://, with a user who may only read'),
    topicPrefix: text
      .optional()
      .describe("Debezium's topic.prefix for this database, where the topics come from several"),
    sourceTables: z
      .record(z.string(), z.string().regex(/^[^.]+\..+$/, 'expected schema.table'))
      .default({})
      .describe('By topic: the schema.table behind one that Debezium has rerouted'),
    lag: duration.prefault('10s').describe('How long verify waits for Debezium to send a change'),
    connect: z
      .strictObject({ url: httpUrl, username: text.optional(), password: secret.optional() })
      .optional()
      .describe("Kafka Connect's REST API, for check to read Debezium's settings"),
  })
  .describe('The database that Debezium captures. Only check and verify --database read it')

export type DatabaseSettings = z.output<typeof database>
