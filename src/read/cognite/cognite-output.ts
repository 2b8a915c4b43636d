import type { CogniteSettings } from '../../config/cognite.js'
import type { SecretReader } from '../../config/values.js'
import type { Context } from '../../core/context.js'
import { SyncError } from '../../core/errors.js'
import type { Output } from '../outputs/output.js'
import { columnsOf, streamText } from '../outputs/stream.js'
import type { Result } from '../reader.js'
import { CogniteClient } from './cognite-client.js'
import { instanceIdsOf, type InstanceField, planInstances } from './instance-plan.js'
import { resolveTarget, type CogniteTarget } from './target.js'

const MAX_ITEMS = 1000
/** In characters, far enough under what a request may hold that no encoding of them passes it. */
const MAX_BATCH_LENGTH = 1_000_000
const EXTERNAL_ID = /^[^\0]{1,256}$/u

interface Instance {
  space: string
  externalId: string
  /** JSON, in the order of the plan's fields. */
  values: (string | null)[]
}

function checkRow(row: number, { space, externalId, values }: Instance, fields: InstanceField[]): void {
  const missing = !space ? 'space' : fields.find(({ isRequired }, index) => isRequired && !values[index])?.name
  if (!missing && EXTERNAL_ID.test(externalId)) return
  const fault = missing ? `has no ${missing}` : 'has no externalId of 1 to 256 characters'
  throw new SyncError('FAILED', `Row ${row} of the result ${fault}. Mend it, or leave such rows out in the query.`)
}

/** Upserts nodes or edges, one request at a time, which keeps their order and leaves the project's few slots to others. */
export class CogniteOutput implements Output {
  readonly key = ['space', 'externalId']
  readonly needsRemoved: boolean
  readonly #settings: CogniteSettings
  readonly #client: CogniteClient

  constructor(settings: CogniteSettings, readSecret: SecretReader) {
    this.needsRemoved = settings.deleteMissing
    this.#settings = settings
    this.#client = new CogniteClient(settings, readSecret)
  }

  async deliver(result: Result, context: Context): Promise<number> {
    const { instanceSpace, ignoreNullFields, autoCreateDirectRelations } = this.#settings
    const target = await resolveTarget(this.#client, this.#settings, context)
    const columns = await columnsOf(result)
    const { fields, ...identity } = planInstances(columns, target, instanceSpace)
    const expressions = [identity.space, identity.externalId, ...fields.map(({ json }) => json)]
    const batch = new Map<string, Instance>()
    const deleted = this.needsRemoved && result.removed ? await this.#delete(result, target, context) : 0
    let [rows, length] = [0, 0]
    const flush = async (): Promise<void> => {
      const items = [...batch.values()].map((instance) => this.#item(instance, fields, target))
      const options = `"replace":false,"autoCreateDirectRelations":${autoCreateDirectRelations},"autoCreateStartNodes":true,"autoCreateEndNodes":true`
      await this.#client.send('instances', `{"items":[${items.join(',')}],${options}}`, context)
      batch.clear()
      length = 0
    }
    for await (const [spaces, ids, ...cells] of streamText(result, columns, expressions)) {
      for (const [index, space] of spaces!.entries()) {
        const instance = {
          space: space ?? '',
          externalId: ids![index] ?? '',
          values: cells.map((each) => each[index]!),
        }
        checkRow(++rows, instance, fields)
        // A request may name an instance only once, so rows for one are merged as Cognite would merge them.
        const key = `${instance.space}\0${instance.externalId}`
        const earlier = ignoreNullFields ? batch.get(key) : undefined
        batch.set(key, { ...instance, values: instance.values.map((json, at) => json ?? earlier?.values[at] ?? null) })
        length += instance.values.reduce((sum, json) => sum + (json?.length ?? 0), key.length)
        if (batch.size === MAX_ITEMS || length > MAX_BATCH_LENGTH) await flush()
      }
    }
    if (batch.size) await flush()
    return rows + deleted
  }

  /** Cognite ignores an instance that is not there. */
  async #delete(result: Result, { instanceType }: CogniteTarget, context: Context): Promise<number> {
    const removed = { ...result, relation: result.removed! }
    const columns = await columnsOf(removed)
    const { space, externalId } = instanceIdsOf(columns, this.#settings.instanceSpace)
    let count = 0
    for await (const [spaces, ids] of streamText(removed, columns, [space, externalId])) {
      const items = ids!
        .map((id, index) => ({ instanceType, space: spaces![index], externalId: id }))
        .filter((item) => item.space && EXTERNAL_ID.test(item.externalId ?? ''))
      count += items.length
      while (items.length)
        await this.#client.send('instances/delete', JSON.stringify({ items: items.splice(0, MAX_ITEMS) }), context)
    }
    return count
  }

  /** Put together as text, since a 64-bit integer would not survive as a number. */
  #item(
    { space, externalId, values }: Instance,
    fields: InstanceField[],
    { instanceType, view }: CogniteTarget,
  ): string {
    const own = [JSON.stringify({ instanceType, space, externalId }).slice(1, -1)]
    const properties: string[] = []
    fields.forEach(({ name, isProperty }, index) => {
      if (values[index] === null && (!isProperty || this.#settings.ignoreNullFields)) return
      const list = isProperty ? properties : own
      list.push(`${JSON.stringify(name)}:${values[index]}`)
    })
    if (view && properties.length) {
      const source = JSON.stringify({
        type: 'view',
        space: view.space,
        externalId: view.externalId,
        version: view.version,
      })
      own.push(`"sources":[{"source":${source},"properties":{${properties.join(',')}}}]`)
    }
    return `{${own.join(',')}}`
  }
}
