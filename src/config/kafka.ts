import { z } from 'zod'
import { flag, httpUrl, interval, path, secret, text } from './values.js'

export const schemaRegistry = z
  .strictObject({
    url: httpUrl,
    username: text.optional(),
    password: secret.optional(),
    token: secret.optional().describe('A bearer token'),
    headers: z
      .record(z.string().regex(/^[\w-]+$/, "expected a header's name"), secret)
      .optional()
      .describe("Sent with every request, such as Confluent Cloud's target-sr-cluster"),
    apicurioIds: z
      .enum(['globalId', 'contentId'])
      .optional()
      .describe("What a 4-byte id is, as in the producer's apicurio.registry.use-id"),
  })
  .refine(({ username, password }) => !username === !password, 'expected username and password together')
  .refine(({ username, token }) => !(username && token), 'expected username and password, or token, not both')

export type SchemaRegistrySettings = z.output<typeof schemaRegistry>

const BROKER = /^(?:\[([\da-f:.]+)\]|([\w.-]+)):(\d{1,5})$/i
const TOPIC = /^[\w.-]{1,249}$/

const broker = z.string().transform((address, context) => {
  const [, ipv6, name, port] = BROKER.exec(address.trim()) ?? []
  if (Number(port) >= 1 && Number(port) <= 65_535) return { host: (ipv6 ?? name)!, port: Number(port) }
  context.addIssue('expected host:port, such as localhost:9092')
  return z.NEVER
})

/** Kafka's own tools, and so most environment variables, give several brokers as one text. */
const brokers = z.preprocess(
  (value: string | string[]) =>
    typeof value === 'string' || Array.isArray(value)
      ? [value].flat().flatMap((each) => (typeof each === 'string' ? each.split(',') : [each]))
      : value,
  z.array(broker).min(1),
)

const pem = z.union([path.transform((file) => ({ file })), secret], {
  error: "expected a PEM file's path, { env: NAME } or { keyVault: SECRET_URL }",
})

const certificates = z
  .strictObject({
    ca: pem.optional().describe("The authority that signed the brokers' certificates, if it is not a public one"),
    cert: pem.optional(),
    key: pem.optional(),
    passphrase: secret.optional(),
  })
  .refine(({ cert, key }) => !cert === !key, 'expected cert and key together')

const spellings = <Name extends string>(...names: Name[]): z.ZodType<Name, string> =>
  z.string().toLowerCase().pipe(z.enum(names))

const sasl = z
  .strictObject({
    mechanism: spellings('plain', 'scram-sha-256', 'scram-sha-512', 'oauthbearer'),
    username: text.optional(),
    password: secret.optional(),
    token: secret.optional().describe("For oauthbearer; by default a token of the connector's Azure identity"),
    scope: text.optional().describe("Of that token; by default the first broker's Event Hubs namespace"),
    extensions: z
      .record(
        z.string().regex(/^(?!auth$)[A-Za-z]+$/, 'expected a name of letters only, other than auth'),
        text.regex(/^[ -~]+$/, 'expected printable ASCII'),
      )
      .optional()
      .describe("For oauthbearer, such as Confluent Cloud's logicalCluster and identityPoolId"),
  })
  .refine(
    ({ mechanism, username, password, token, scope }) =>
      mechanism === 'oauthbearer' ? !username && !password : username && password && !token && !scope,
    'expected username and password, or mechanism oauthbearer with neither',
  )
  .refine(
    ({ mechanism, extensions }) => !extensions || mechanism === 'oauthbearer',
    'expected extensions only with mechanism oauthbearer',
  )

/** The keys that say how to reach a cluster, to spread into an object's shape. */
export const kafkaConnection = {
  brokers,
  tls: z.union([flag, certificates]).optional().describe('On by default if sasl is set'),
  sasl: sasl.optional(),
}

export type KafkaConnectionSettings = z.output<z.ZodObject<typeof kafkaConnection>>

export const topicName = z.string().regex(TOPIC, {
  error: ({ input }) =>
    `expected up to 249 letters, digits, dots, dashes and underscores${String(input).includes('*') ? '; to read many topics, use topicPattern' : ''}`,
})

function isRegExp(pattern: string): boolean {
  try {
    return Boolean(new RegExp(pattern))
  } catch {
    return false
  }
}

export const kafkaSource = z
  .strictObject({
    type: z.literal('kafka'),
    ...kafkaConnection,
    topics: z.array(topicName).min(1).optional(),
    topicPattern: text.refine(isRegExp, 'expected a regular expression').optional().describe('Must match a whole name'),
    schemaRegistry: schemaRegistry.optional(),
    sessionTimeout: interval
      .prefault('10s')
      .describe('How long an instance may be silent before others take its tables'),
    refreshEvery: interval.prefault('5s').describe('How often new topics and partitions are looked for'),
    deleteRetention: interval
      .optional()
      .describe("Compacted topics' delete.retention.ms, for where Kafka does not tell it"),
  })
  .refine(({ topics, topicPattern }) => !topics !== !topicPattern, 'expected either topics or topicPattern')

export type KafkaSourceSettings = z.output<typeof kafkaSource>
