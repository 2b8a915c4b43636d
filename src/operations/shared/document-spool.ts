import { join } from 'node:path'
import type { DocumentColumns, ReadDocuments } from '../../changes/mongo/document-updates.js'
import type { ChangeBatch } from '../../core/batch.js'
import { quoteName, quoteText } from '../../core/sql.js'
import { makeTemporaryFolder, removeTemporaryFolder } from '../../core/temporary-folder.js'
import { lastDocuments } from '../../pipeline/stored-documents.js'
import { saveQuery } from './scratch-sql.js'

/**
 * Keeps on disk the MongoDB documents of the batches that a command has read, for the updates in later ones. Only a
 * document that the topic no longer holds comes from the table.
 */
export class DocumentSpool {
  readonly #columns: DocumentColumns | undefined
  readonly #readStored: ReadDocuments
  readonly #files: string[] = []
  #folder: string | undefined

  /** Without `columns` the topic has had no such updates, and nothing is kept. */
  constructor(columns: DocumentColumns | undefined, readStored: ReadDocuments) {
    this.#columns = columns
    this.#readStored = readStored
  }

  async add({ rows, columns }: ChangeBatch): Promise<void> {
    const { id, document } = this.#columns ?? {}
    if (!rows || !id || !columns.some(({ name }) => name === document)) return
    this.#folder ??= makeTemporaryFolder()
    const [load, file] = [this.#files.length, join(this.#folder, String(this.#files.length))]
    const values = `${quoteName(id)}::VARCHAR AS id, ${quoteName(document!)}::VARCHAR AS document, ${load} AS load, _offset`
    await saveQuery(async (session) => `SELECT ${values} FROM (${await rows(session)})`, file)
    this.#files.push(file)
  }

  readonly read: ReadDocuments = async (columns, ids) => {
    const condition = `id IN (${ids.map(quoteText).join(', ')})`
    const spooled = this.#files.length ? await lastDocuments(this.#files, condition) : new Map<string, Buffer>()
    const others = ids.filter((id) => !spooled.has(id))
    return others.length ? new Map([...(await this.#readStored(columns, others)), ...spooled]) : spooled
  }

  async close(): Promise<void> {
    if (this.#folder) await removeTemporaryFolder(this.#folder)
  }
}
