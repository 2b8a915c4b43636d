import { MessageChannel } from 'node:worker_threads'

/** From here on a record's memory is freed by hand: each table's decoders would hold on to the last that they read. */
const HUGE_BYTES = 4 * 2 ** 20
/** The C library gives memory of this size back to the system when it is freed. Smaller pieces it keeps. */
const MAPPED_BYTES = 32 * 2 ** 20

const huge = new WeakSet<ArrayBufferLike>()

/** At once, where the garbage collector would take its time: what is moved to a closed port is dropped. */
export function free(memory: ArrayBuffer): void {
  const { port1 } = new MessageChannel()
  port1.close()
  port1.postMessage(undefined, [memory])
}

/** For one record alone. It is zeroed, and zeros that are never written take no memory. */
export function recordMemory(size: number): Buffer {
  if (size < HUGE_BYTES) return Buffer.alloc(size)
  const bytes = Buffer.alloc(Math.max(size, MAPPED_BYTES)).subarray(0, size)
  huge.add(bytes.buffer)
  return bytes
}

/** Takes any run's bytes, once its last record has been taken. */
export function releaseRecordMemory({ buffer }: Buffer): void {
  if (huge.delete(buffer)) free(buffer as ArrayBuffer)
}
