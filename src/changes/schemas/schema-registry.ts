import type { SchemaRegistrySettings } from '../../config/kafka.js'
import type { SecretReader } from '../../config/values.js'
import type { Context } from '../../core/context.js'
import { SyncError } from '../../core/errors.js'
import { request, retryAfterMs } from '../../core/http.js'
import { guardSecret } from '../../core/redaction.js'
import { retry } from '../../core/retry.js'
import { BadRecord } from '../bad-record.js'
import { avroShape } from './avro-schema.js'
import { jsonSchemaShape } from './json-schema.js'
import type { RegisteredSchema, SchemaId, SchemaSource } from './schema-source.js'
import { objectOr, type SchemaJson } from './shape.js'

interface Reference {
  subject: string
  version: number
}

interface SchemaReply {
  schema: string
  schemaType?: string
  references?: Reference[]
}

const SCHEMA_NOT_FOUND = 40403
/** A replica can lag behind the registry that a producer wrote to, so "not found" is asked again before it counts. */
const CONFIRM_MISSING_AFTER_MS = 500
const MISSING_IS_CACHED_MS = 60_000
const MAX_CACHED = 10_000
const MAX_REFERENCES = 1000

/** A client of Confluent's schema registry API. */
export class SchemaRegistry implements SchemaSource {
  readonly #settings: SchemaRegistrySettings
  readonly #readSecret: SecretReader
  readonly #context: Context
  readonly #cache = new Map<SchemaId, { schema: RegisteredSchema; untilMs?: number }>()
  readonly #fetching = new Map<SchemaId, Promise<void>>()
  #lastMissingMs = -Infinity

  constructor(settings: SchemaRegistrySettings, readSecret: SecretReader, context: Context) {
    this.#settings = settings
    this.#readSecret = readSecret
    this.#context = context
  }

  known(id: SchemaId): RegisteredSchema | undefined {
    const entry = this.#cache.get(id)
    return entry?.untilMs && entry.untilMs < this.#context.clock.nowMs() ? undefined : entry?.schema
  }

  fetch(id: SchemaId): Promise<void> {
    if (!this.#fetching.has(id))
      this.#fetching.set(
        id,
        this.#load(id).finally(() => this.#fetching.delete(id)),
      )
    return this.#fetching.get(id)!
  }

  /** One request, to prove the address and the credentials. */
  async probe(): Promise<void> {
    await this.#get('schemas/ids/1')
  }

  async #load(id: SchemaId): Promise<void> {
    const { clock, signal } = this.#context
    const attempt = (): Promise<RegisteredSchema | undefined> => retry(this.#context, () => this.#resolve(id))
    let schema = await attempt()
    // Garbage can name a new id in every record, and must not wait for each.
    if (!schema && clock.nowMs() - this.#lastMissingMs > MISSING_IS_CACHED_MS) {
      await clock.sleep(CONFIRM_MISSING_AFTER_MS, signal)
      schema = await attempt()
      if (!schema) this.#lastMissingMs = clock.nowMs()
    }
    if (this.#cache.size >= MAX_CACHED) this.#cache.clear()
    const missing = { format: 'unusable', reason: `the schema registry has no schema ${id}` } as const
    this.#cache.set(id, schema ? { schema } : { schema: missing, untilMs: clock.nowMs() + MISSING_IS_CACHED_MS })
  }

  async #resolve(id: SchemaId): Promise<RegisteredSchema | undefined> {
    const reply = await this.#get(typeof id === 'number' ? `schemas/ids/${id}` : `schemas/guids/${id}`)
    if (!reply) return undefined
    if (reply.schemaType === 'PROTOBUF') return { format: 'protobuf' }
    try {
      if (reply.schemaType === 'JSON') return { format: 'json', shape: jsonSchemaShape(JSON.parse(reply.schema)) }
      return { format: 'avro', shape: avroShape(JSON.parse(reply.schema), await this.#referencesOf(reply, new Set())) }
    } catch (error) {
      if (error instanceof BadRecord) return { format: 'unusable', reason: error.reason }
      if (error instanceof SyntaxError)
        return { format: 'unusable', reason: `schema ${id} in the registry is not JSON` }
      throw error
    }
  }

  /** Deepest first, each once. */
  async #referencesOf({ references }: SchemaReply, seen: Set<string>): Promise<unknown[]> {
    const schemas: unknown[] = []
    for (const { subject, version } of references ?? []) {
      // A version that was soft-deleted still serves the schemas that refer to it.
      const path = `subjects/${encodeURIComponent(subject)}/versions/${Number(version)}?deleted=true`
      if (seen.has(path)) continue
      if (seen.add(path).size > MAX_REFERENCES)
        throw new BadRecord(`its schema has more than ${MAX_REFERENCES} references`)
      const reply = await this.#get(path)
      if (!reply)
        throw new BadRecord(`the schema registry has no version ${version} of ${subject}, to which its schema refers`)
      schemas.push(...(await this.#referencesOf(reply, seen)), JSON.parse(reply.schema))
    }
    return schemas
  }

  /** Undefined only if the registry itself says that there is no such schema. */
  async #get(path: string): Promise<SchemaReply | undefined> {
    const base = new URL(this.#settings.url.replace(/\/*$/, '/'))
    const headers = {
      accept: 'application/vnd.schemaregistry.v1+json, application/json',
      ...(await this.#authorization(base)),
    }
    base.username = base.password = ''
    const registry = `the schema registry at ${base.href}`
    const response = await request(registry, new URL(path, base), { headers, signal: this.#context.signal })
    const { status } = response
    const body: SchemaJson | undefined = objectOr(await response.json().catch(() => undefined))
    if (response.ok && typeof body?.schema === 'string') return body as unknown as SchemaReply
    if (status === 404 && body?.error_code === SCHEMA_NOT_FOUND) return undefined
    if (status === 401 || status === 403) {
      throw new SyncError(
        'FORBIDDEN',
        `Access to ${registry} was refused (HTTP ${status}). Check the credentials under source.schemaRegistry.`,
      )
    }
    const message = `No schema came from ${registry} for ${path} (HTTP ${status}). Check that it is up, and source.schemaRegistry.url.`
    throw new SyncError('UNAVAILABLE', message, { retryAfterMs: retryAfterMs(response) })
  }

  async #authorization(url: URL): Promise<{ authorization?: string }> {
    const {
      token,
      username = decodeURIComponent(url.username),
      password = decodeURIComponent(url.password),
    } = this.#settings
    if (token) return { authorization: `Bearer ${await this.#readSecret(token)}` }
    if (!username) return {}
    return {
      authorization: `Basic ${guardSecret(Buffer.from(`${username}:${await this.#readSecret(password)}`).toString('base64'))}`,
    }
  }
}
