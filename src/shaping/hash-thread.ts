// Hashing two columns takes a third as long as decoding their rows, so another thread does it meanwhile.
import { once } from 'node:events'
import { Worker } from 'node:worker_threads'
import pLimit from 'p-limit'
import { GROWTH } from '../changes/columns/spare-memory.js'
import { HASH_BYTES, type HashKey } from './hash-key.js'
import type { HashJob } from './hash-worker.js'

/** It makes little but garbage. */
const YOUNG_HEAP_MIB = 2

export interface Texts {
  count: number
  bytes: number
  fill(job: HashJob): void
  /** The hashes are only lent. */
  take(hashes: Buffer): void
}

const inTurn = pLimit(1)
let thread: Worker | undefined
let memory = new SharedArrayBuffer(0)

function startThread(): Worker {
  const resourceLimits = { maxYoungGenerationSizeMb: YOUNG_HEAP_MIB }
  const worker = new Worker(new URL('hash-worker.js', import.meta.url), { execArgv: [], resourceLimits })
  // An error ends it, and fails the job in hand. The next gets a new thread.
  return worker.once('error', () => (thread = undefined))
}

export function hashOnThread({ secret }: HashKey, { count, bytes, fill, take }: Texts): Promise<void> {
  return inTurn(async () => {
    const [textsAt, hashesAt] = [4 * count, 4 * count + bytes]
    const needed = hashesAt + count * HASH_BYTES
    if (needed > memory.byteLength) memory = new SharedArrayBuffer(Math.ceil(needed * GROWTH))
    const job = {
      lengths: new Int32Array(memory, 0, count),
      texts: new Uint8Array(memory, textsAt, bytes),
      hashes: Buffer.from(memory, hashesAt, count * HASH_BYTES),
    }
    fill(job)
    thread ??= startThread()
    thread.postMessage({ ...job, secret })
    // Only a listener keeps the process alive.
    thread.unref()
    await once(thread, 'message')
    take(job.hashes)
  })
}
