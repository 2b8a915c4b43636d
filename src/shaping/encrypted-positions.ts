// A position holds short hashes of the last record and its key. Anyone could find a short key, such as a phone number,
// by trying every value against them. So a table that depends on `hashKey` stores them encrypted under it.
import type { Checkpoint, Position, TableState } from '../core/checkpoint.js'
import type { TableStore } from '../core/destination.js'
import { isTransient } from '../core/errors.js'
import type { TableSettings } from '../core/table.js'
import { HashKey } from './hash-key.js'

export const hasEncryptedPositions = (checkpoint: Checkpoint | undefined): boolean =>
  Object.values(checkpoint?.positions ?? {}).some(({ encrypted }) => encrypted)

function mapPositions(checkpoint: Checkpoint, change: (position: Position) => Position): Checkpoint {
  const positions = Object.entries(checkpoint.positions).map(([stream, position]) => [stream, change(position)])
  return { ...checkpoint, positions: Object.fromEntries(positions) }
}

async function encryptPositions(checkpoint: Checkpoint, { hash, readHashKey }: TableSettings): Promise<Checkpoint> {
  const dependsOnKey = hash.length > 0 || checkpoint.ledger?.erased?.hashKeyId !== undefined
  if (!readHashKey || !dependsOnKey || !Object.values(checkpoint.positions).some(({ last }) => last)) return checkpoint
  const key = new HashKey(await readHashKey())
  return mapPositions(checkpoint, (position) => {
    const { last, note, ...plain } = position
    return last ? { ...plain, encrypted: key.encrypt(JSON.stringify({ last, note })) } : position
  })
}

/** Without their key they stay encrypted. The table then cannot load, but can be paused or reset. */
export async function decryptPositions(state: TableState, { readHashKey }: TableSettings): Promise<TableState> {
  if (!readHashKey || !hasEncryptedPositions(state.checkpoint)) return state
  const secret = await readHashKey().catch((error: unknown) => (isTransient(error) ? Promise.reject(error) : undefined))
  if (secret === undefined) return state
  const key = new HashKey(secret)
  const checkpoint = mapPositions(state.checkpoint!, (position) => {
    const { encrypted, ...plain } = position
    const text = encrypted && key.decrypt(encrypted)
    return text ? { ...plain, ...JSON.parse(text) } : position
  })
  return { ...state, checkpoint }
}

export function withEncryptedPositions(store: TableStore, settings: TableSettings): TableStore {
  if (!settings.readHashKey) return store
  const storedAs = new WeakMap<TableState, TableState>()
  return {
    async inspect() {
      const stored = await store.inspect()
      const state = await decryptPositions(stored, settings)
      storedAs.set(state, stored)
      return state
    },
    async stage(batch, loadId) {
      const staged = await store.stage(batch, loadId)
      return {
        apply: async (state, next) =>
          staged.apply(storedAs.get(state) ?? state, await encryptPositions(next, settings)),
        discard: (committed) => staged.discard(committed),
      }
    },
    explain: async (batch, state, next) => store.explain(batch, state, await encryptPositions(next, settings)),
    exportRows: store.exportRows.bind(store),
    afterCommit: store.afterCommit.bind(store),
    warnings: store.warnings?.bind(store),
    purge: store.purge?.bind(store),
    followUp: store.followUp?.bind(store),
  }
}
