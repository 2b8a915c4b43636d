// The code of the thread that `hash-thread.ts` starts.
import { parentPort } from 'node:worker_threads'
import { HASH_BYTES, HashKey } from './hash-key.js'

/** Views of shared memory. The texts lie end to end, and so will their hashes. */
export interface HashJob {
  lengths: Int32Array
  texts: Uint8Array
  hashes: Uint8Array
}

parentPort!.on('message', ({ secret, lengths, texts, hashes }: HashJob & { secret: string }) => {
  const [key, out] = [new HashKey(secret), Buffer.from(hashes.buffer, hashes.byteOffset, hashes.length)]
  for (let index = 0, start = 0; index < lengths.length; start += lengths[index++]!)
    out.write(key.hashRange(texts, start, lengths[index]!), index * HASH_BYTES, 'latin1')
  parentPort!.postMessage('done')
})
