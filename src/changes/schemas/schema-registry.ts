import type { SchemaRegistrySettings } from '../../config/kafka.js'
import type { SecretReader } from '../../config/values.js'
import type { Context } from '../../core/context.js'
import { SyncError } from '../../core/errors.js'
import { basicAuthorization, exchange } from '../../core/http.js'
import { confluentSchema, formatOf, type SubjectVersion } from './confluent-api.js'
import type { Reply } from './registry-http.js'
import type { SchemaId, SchemaReference, SchemaStore, SchemaText } from './schema-source.js'
import { objectOr } from './shape.js'

/** No such subject, version or schema. Any other 404 means that the address is not a registry's. */
const CONFLUENT_NOT_FOUND: unknown[] = [40401, 40402, 40403]
/** The end of an address of Apicurio's: its own API, or its imitation of Confluent's. */
const APICURIO_API = /apis\/(registry|ccompat)\/v(\d+)\/$/

function jsonOr(text: string): unknown {
  try {
    return JSON.parse(text)
  } catch {
    return undefined
  }
}

/** A client of Confluent's schema registry API, and of Apicurio's. */
export class SchemaRegistry implements SchemaStore {
  readonly #settings: SchemaRegistrySettings
  readonly #readSecret: SecretReader
  readonly #context: Context
  readonly #base: URL
  /** The version of Apicurio's own API, if that is what the address names. */
  readonly #apicurioVersion: string | undefined
  readonly #apicurioPath: string

  constructor(settings: SchemaRegistrySettings, readSecret: SecretReader, context: Context) {
    this.#settings = settings
    this.#readSecret = readSecret
    this.#context = context
    this.#base = new URL(settings.url.replace(/\/*$/, '/'))
    this.#base.username = this.#base.password = ''
    const [, api, version] = APICURIO_API.exec(this.#base.pathname) ?? []
    this.#apicurioVersion = api === 'registry' ? version : undefined
    // Apicurio 2 and 3 both serve version 2 of its API.
    this.#apicurioPath = api === 'registry' ? '' : api ? '../../registry/v2/' : 'apis/registry/v2/'
  }

  async schema({ kind, id, subject, isDoubtful }: SchemaId): Promise<SchemaText | undefined> {
    // Apicurio 2's own framings have no 4-byte ids.
    if (isDoubtful && kind === 'id' && this.#apicurioVersion === '2' && !this.#settings.apicurioIds) return undefined
    if (kind === 'guid') return this.#confluent(`schemas/guids/${id}`)
    const numbering = kind === 'id' ? this.#fourByteIds() : kind
    if (numbering) return this.#apicurio(`ids/${numbering}s/${id}`)
    // Karapace finds no schema under a subject that does not use it, where Confluent's looks in the default context.
    const inContext = await this.#confluent(`schemas/ids/${id}?subject=${encodeURIComponent(subject)}`)
    return inContext ?? this.#confluent(`schemas/ids/${id}`)
  }

  async subjects({ kind, id, subject }: SchemaId): Promise<string[] | undefined> {
    if (kind !== 'id' || this.#fourByteIds()) return undefined
    const path = `schemas/ids/${id}/versions?deleted=true&subject=${encodeURIComponent(subject)}`
    const response = await this.#request(path)
    // Not every registry has this call, or lets every client make it.
    if (response.status >= 500 || response.status === 429) throw this.#failure(path, response)
    const versions = jsonOr(response.text)
    return Array.isArray(versions) ? versions.map((each: SubjectVersion) => String(each.subject)) : undefined
  }

  /** One request, to prove the address and the credentials. */
  async probe(): Promise<void> {
    await (this.#apicurioVersion ? this.#apicurio('ids/globalIds/1') : this.#confluent('schemas/ids/1'))
  }

  /** Undefined where they are looked up by Confluent's API. */
  #fourByteIds(): 'globalId' | 'contentId' | undefined {
    const { apicurioIds } = this.#settings
    if (apicurioIds || !this.#apicurioVersion) return apicurioIds
    if (this.#apicurioVersion !== '2') return 'contentId'
    const remedy = "Set source.schemaRegistry.apicurioIds to the producer's apicurio.registry.use-id."
    throw new SyncError('USAGE', `With Apicurio 2, a 4-byte id may be a global id or a content id. ${remedy}`)
  }

  async #confluent(path: string): Promise<SchemaText | undefined> {
    const response = await this.#request(path)
    const body = jsonOr(response.text)
    if (response.status === 404 && CONFLUENT_NOT_FOUND.includes(objectOr(body)?.error_code)) return undefined
    // A version that was soft-deleted still serves the schemas that refer to it.
    const schema = confluentSchema(body, ({ subject, version }) =>
      this.#confluent(`subjects/${encodeURIComponent(subject)}/versions/${version}?deleted=true`),
    )
    if (response.ok && schema) return schema
    throw this.#failure(path, response)
  }

  async #apicurio(path: string, referencesPath = `${path}/references`): Promise<SchemaText | undefined> {
    const text = await this.#apicurioText(path)
    if (text === undefined) return undefined
    return { format: formatOf(text), text, references: () => this.#apicurioReferences(referencesPath) }
  }

  async #apicurioReferences(path: string): Promise<SchemaReference[]> {
    const listed = jsonOr((await this.#apicurioText(path)) ?? '')
    return (Array.isArray(listed) ? listed : []).flatMap((reference: unknown) => {
      const { groupId, artifactId, version } = objectOr(reference) ?? {}
      if (!artifactId) return []
      const [group, artifact, number] = [groupId ?? 'default', artifactId, version].map(String).map(encodeURIComponent)
      const place = `groups/${group}/artifacts/${artifact}/versions/${number}`
      const content = Number(this.#apicurioVersion) >= 3 ? `${place}/content` : place
      return { name: `version ${number} of ${artifact}`, fetch: () => this.#apicurio(content, `${place}/references`) }
    })
  }

  async #apicurioText(path: string): Promise<string | undefined> {
    const response = await this.#request(this.#apicurioPath + path, '*/*')
    const { text } = response
    if (response.ok && text && !text.startsWith('<')) return text
    // The registry names what it did not find, as in ContentNotFoundException. A wrong address is a bare NotFoundException.
    if (response.status === 404 && /\wNotFoundException"/.test(text)) return undefined
    throw this.#failure(path, response)
  }

  async #request(path: string, accept = 'application/vnd.schemaregistry.v1+json, application/json'): Promise<Reply> {
    const headers: Record<string, string> = await this.#authorization()
    for (const [name, value] of Object.entries(this.#settings.headers ?? {}))
      headers[name] = (typeof value === 'string' ? value : await this.#readSecret(value)).trim()
    const { get } = await import('./registry-http.js')
    return exchange(`the schema registry at ${this.#base.href}`, this.#context.signal, (signal) =>
      get(new URL(path, this.#base), accept, headers, signal),
    )
  }

  #failure(path: string, { status, retryAfterMs }: Reply): SyncError {
    const registry = `the schema registry at ${this.#base.href}`
    if (status === 401 || status === 403) {
      return new SyncError(
        'FORBIDDEN',
        `Access to ${registry} was refused (HTTP ${status}). Check the credentials under source.schemaRegistry.`,
      )
    }
    const message = `No schema came from ${registry} for ${path} (HTTP ${status}). Check that it is up, and source.schemaRegistry.url.`
    return new SyncError('UNAVAILABLE', message, { retryAfterMs })
  }

  async #authorization(): Promise<{ authorization?: string }> {
    const url = new URL(this.#settings.url)
    const {
      token,
      username = decodeURIComponent(url.username),
      password = decodeURIComponent(url.password),
    } = this.#settings
    if (token) return { authorization: `Bearer ${(await this.#readSecret(token)).trim()}` }
    return username ? { authorization: basicAuthorization(username, await this.#readSecret(password)) } : {}
  }
}
