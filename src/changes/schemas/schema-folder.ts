import { readdir, readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { messageOf, SyncError } from '../../core/errors.js'
import { confluentSchema, formatOf } from './confluent-api.js'
import type { SchemaId, SchemaStore, SchemaText } from './schema-source.js'

/**
 * Schemas in files, for trying a captured topic with no registry. `7.avsc`, `7.proto` or `7.json` holds schema 7, as it
 * is or as the registry's reply. `SUBJECT.VERSION.json` holds one that a reply refers to.
 */
export class SchemaFolder implements SchemaStore {
  readonly #folder: string

  constructor(folder: string) {
    this.#folder = folder
  }

  schema({ id }: SchemaId): Promise<SchemaText | undefined> {
    return this.#read(String(id))
  }

  async #read(stem: string): Promise<SchemaText | undefined> {
    const names = await readdir(this.#folder).catch((error: unknown) => {
      throw new SyncError(
        'USAGE',
        `Cannot read the schemas in ${this.#folder}: ${messageOf(error)}. Check source.schemas.`,
      )
    })
    const name = names.find((each) => each.replace(/\.(avsc|proto|json)$/i, '') === stem)
    if (!name) return undefined
    const text = new TextDecoder().decode(await readFile(join(this.#folder, name)))
    const format = formatOf(text)
    const reply =
      format !== 'protobuf' &&
      confluentSchema(JSON.parse(text), ({ subject, version }) =>
        this.#read(`${encodeURIComponent(subject)}.${version}`),
      )
    return reply || { format, text, references: async () => [] }
  }
}
