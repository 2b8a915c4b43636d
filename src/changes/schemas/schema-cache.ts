import type { Context } from '../../core/context.js'
import { getOrAdd } from '../../core/once.js'
import { retry } from '../../core/retry.js'
import { BadRecord } from '../bad-record.js'
import { parseSchema } from './defaults.js'
import { jsonSchemaShape } from './json-schema.js'
import type { RegisteredSchema, SchemaId, SchemaSource, SchemaStore, SchemaText } from './schema-source.js'

/** A replica can lag behind the registry that a producer wrote to, so "not found" is asked again before it counts. */
const CONFIRM_MISSING_AFTER_MS = 500
const MISSING_IS_CACHED_MS = 60_000
const MAX_CACHED = 10_000
const MAX_REFERENCES = 1000

/** The schema, or one that it refers to, is not there. It may be later. */
class Missing extends BadRecord {}

const keyOf = ({ kind, id, subject, isDoubtful }: SchemaId): string => `${kind} ${id} ${subject} ${Boolean(isDoubtful)}`

/** Whether a subject is another topic's. A mirrored topic's name holds the original's, and the other way round. */
function isForeign(subject: string, own: string): boolean {
  const [, topic, part] = /^(?::[^:]*:)?(.*)-(key|value)$/.exec(subject) ?? []
  const ownTopic = own.replace(/-key$/, '')
  return topic !== undefined && (part === 'value' || !(ownTopic.endsWith(topic) || topic.endsWith(ownTopic)))
}

/** Deepest first, each once. */
async function referencesOf(schema: SchemaText, seen = new Set<string>()): Promise<string[]> {
  const texts: string[] = []
  for (const { name, fetch } of await schema.references()) {
    if (seen.has(name)) continue
    if (seen.add(name).size > MAX_REFERENCES)
      throw new BadRecord(`its schema has more than ${MAX_REFERENCES} references`)
    const found = await fetch()
    if (!found) throw new Missing(`the schema registry has no ${name}, to which its schema refers`)
    texts.push(...(await referencesOf(found, seen)), found.text)
  }
  return texts
}

/** Each library is loaded only when its format turns up. */
async function parse(schema: SchemaText): Promise<RegisteredSchema> {
  const { format, text } = schema
  if (format === 'json') return { format, shape: jsonSchemaShape(parseSchema(text)) }
  const references = await referencesOf(schema)
  if (format === 'protobuf')
    return { format, messages: (await import('./protobuf-schema.js')).protobufMessages(text, references) }
  const [json, ...referred] = [text, ...references].map(parseSchema)
  return { format, shape: (await import('./avro-schema.js')).avroShape(json, referred) }
}

/** Fetches and parses each schema once. */
export class SchemaCache implements SchemaSource {
  readonly #store: SchemaStore
  readonly #context: Context
  readonly #cache = new Map<string, { schema: RegisteredSchema; untilMs?: number }>()
  readonly #fetching = new Map<string, Promise<void>>()
  #lastMissingMs = -Infinity

  constructor(store: SchemaStore, context: Context) {
    this.#store = store
    this.#context = context
  }

  known(id: SchemaId): RegisteredSchema | undefined {
    const entry = this.#cache.get(keyOf(id))
    return entry?.untilMs && entry.untilMs < this.#context.clock.nowMs() ? undefined : entry?.schema
  }

  fetch(id: SchemaId): Promise<void> {
    const key = keyOf(id)
    return getOrAdd(this.#fetching, key, () => this.#load(id).finally(() => this.#fetching.delete(key)))
  }

  async #load(id: SchemaId): Promise<void> {
    const { clock, signal } = this.#context
    const attempt = (): Promise<RegisteredSchema | BadRecord> => retry(this.#context, () => this.#resolve(id))
    let found = await attempt()
    // Garbage can name a new id in every record, and must not wait for each.
    if (found instanceof Missing && clock.nowMs() - this.#lastMissingMs > MISSING_IS_CACHED_MS) {
      await clock.sleep(CONFIRM_MISSING_AFTER_MS, signal)
      found = await attempt()
      if (found instanceof Missing) this.#lastMissingMs = clock.nowMs()
    }
    if (this.#cache.size >= MAX_CACHED) this.#cache.clear()
    this.#cache.set(keyOf(id), {
      schema: found instanceof BadRecord ? { format: 'unusable', reason: found.reason } : found,
      untilMs: found instanceof Missing ? clock.nowMs() + MISSING_IS_CACHED_MS : undefined,
    })
  }

  async #resolve(id: SchemaId): Promise<RegisteredSchema | BadRecord> {
    try {
      const schema = await this.#store.schema(id)
      if (!schema) return new Missing(`the schema registry has no schema ${id.id}`)
      const subjects = id.isDoubtful ? await this.#store.subjects?.(id) : undefined
      if (subjects?.length && subjects.every((subject) => isForeign(subject, id.subject)))
        return new BadRecord(`schema ${id.id} belongs to another topic`)
      return await parse(schema)
    } catch (error) {
      if (error instanceof BadRecord) return error
      if (error instanceof SyntaxError) return new BadRecord(`schema ${id.id} in the registry is not JSON`)
      throw error
    }
  }
}
