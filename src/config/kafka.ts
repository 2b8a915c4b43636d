import { z } from 'zod'
import { httpUrl, secret, text } from './values.js'

export const schemaRegistry = z
  .strictObject({
    url: httpUrl,
    username: text.optional(),
    password: secret.optional(),
    token: secret.optional().describe('A bearer token'),
  })
  .refine(({ username, password }) => !username === !password, 'expected username and password together')
  .refine(({ username, token }) => !(username && token), 'expected username and password, or token, not both')

export type SchemaRegistrySettings = z.output<typeof schemaRegistry>

export const kafkaSource = z.strictObject({
  type: z.literal('kafka'),
  brokers: z.array(text).min(1),
  topics: z.array(text).min(1).optional(),
  topicPattern: text.optional(),
  schemaRegistry: schemaRegistry.optional(),
})

export type KafkaSourceSettings = z.output<typeof kafkaSource>
