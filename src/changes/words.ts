let viewed: Buffer | undefined
let view: DataView = new DataView(new ArrayBuffer(0))

/** Nearly all records share a buffer with the one before, and a new view costs more than it saves. */
export function viewOf(bytes: Buffer): DataView {
  if (bytes !== viewed) [viewed, view] = [bytes, new DataView(bytes.buffer, bytes.byteOffset, bytes.length)]
  return view
}

/** The four bytes at `at`, or as many of them as come before `end`. */
export function wordAt(bytes: DataView, at: number, end: number): number {
  if (at + 4 <= end) return bytes.getInt32(at, true)
  if (end >= 4) return bytes.getInt32(end - 4, true) >>> ((at + 4 - end) * 8)
  let word = 0
  for (let from = end - 1; from >= at; from--) word = (word << 8) | bytes.getUint8(from)
  return word
}

/** Each step can be undone, so two texts of one length that differ in one word never have the same hash. */
export function hashOf(bytes: Buffer, start: number, end: number, seed: number, factor = 0x9e3779b1): number {
  const words = viewOf(bytes)
  let hash = seed ^ (end - start)
  for (let at = start; at < end; at += 4) {
    hash = Math.imul(hash ^ wordAt(words, at, end), factor)
    hash ^= hash >>> 15
  }
  return hash
}
