import { type Batch, rowsOf } from '../core/batch.js'
import type { Checkpoint, ErasedKeys } from '../core/checkpoint.js'
import { type Column, columnsNamed } from '../core/column-types.js'
import { SyncError } from '../core/errors.js'
import { quoteText, type SqlSession } from '../core/sql.js'
import { qualifiedName, type TableSettings } from '../core/table.js'
import { keyText } from '../duckdb/key-text.js'
import { HashKey } from './hash-key.js'

/** 80 bits: a billion rows and the most erased keys meet by chance once in twenty billion tables. */
const DIGEST_LENGTH = 20

export const erasedCount = (checkpoint: Checkpoint | undefined): number =>
  checkpoint?.ledger?.erased?.keys.reduce((sum, { digests }) => sum + digests.length, 0) ?? 0

/** The secret that the digests were made with, if any. Without it erased keys would come back unnoticed. */
export async function erasureKey(
  { hashKeyId }: Pick<ErasedKeys, 'hashKeyId'>,
  { readHashKey, table }: TableSettings,
): Promise<HashKey | undefined> {
  if (hashKeyId === undefined) return undefined
  const key = readHashKey && new HashKey(await readHashKey())
  if (key?.id === hashKeyId) return key
  const name = qualifiedName(table)
  throw new SyncError(
    'SHAPING_CHANGED',
    `Keys were erased from ${name} under another hashKey, and could not be told any more. Set it back, or run onelake-sync reset FILE ${name} --forget-erased and erase them again.`,
  )
}

/** Returns what makes SQL for the digest of a key on this session. */
export async function digestIn(
  session: SqlSession,
  erased: ErasedKeys,
  settings: TableSettings,
): Promise<(key: Column[]) => string> {
  const hash = (await (await erasureKey(erased, settings))?.inSql(session)) ?? ((text: string) => `sha256(${text})`)
  return (key) => `left(${hash(`(${quoteText(erased.salt)} || ${keyText(key)})`)}, ${DIGEST_LENGTH})`
}

/** The batch without the rows of erased keys. Every way into a table passes through here, and so does verify. */
export function withoutErased<T extends Batch>(
  batch: T,
  checkpoint: Checkpoint | undefined,
  settings: TableSettings,
): T {
  const erased = checkpoint?.ledger?.erased
  const { rows, columns } = rowsOf(batch)
  if (!erased || !rows) return batch
  async function kept(session: SqlSession): Promise<string> {
    const [query, digestOf] = [await rows!(session), await digestIn(session, erased!, settings)]
    const tests = erased!.keys.flatMap(({ columns: names, digests }) => {
      const key = columnsNamed(columns, names)
      const listed = `SELECT unnest(string_split(${quoteText(digests.join(' '))}, ' '))`
      return key.length === names.length ? `${digestOf(key)} NOT IN (${listed})` : []
    })
    return `FROM (${query}) WHERE ${['TRUE', ...tests].join(' AND ')}`
  }
  return { ...batch, rows: kept }
}
