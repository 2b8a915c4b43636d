/** Doubling would leave a third of all buffered memory empty. */
export const GROWTH = 1.4
/** Smaller arrays are cheap to make. */
const SMALLEST_BYTES = 16 * 1024
const MOST_SPARE_BYTES = 48 * 2 ** 20
const CACHE_LINE_BYTES = 64
const PAGE_BYTES = 4096

// New memory for each batch would have V8 collect all its garbage each time, and the kernel clear every page.
const spares: ArrayBuffer[] = []
let spareBytes = 0
let stagger = 0

/** To one of a few sizes, so that it also fits a slightly larger batch. Pages that are never written cost nothing. */
const roundedUp = (bytes: number): number => Math.ceil(2 ** (Math.ceil(4 * Math.log2(bytes)) / 4) / 8) * 8

/** At least `bytes` long, and not zeroed. */
export function takeMemory(bytes: number): ArrayBuffer {
  const index =
    bytes < SMALLEST_BYTES ? -1 : spares.findIndex(({ byteLength }) => byteLength >= bytes && byteLength < bytes * 1.5)
  if (index < 0) return new ArrayBuffer(bytes < SMALLEST_BYTES ? bytes : roundedUp(bytes))
  spareBytes -= spares[index]!.byteLength
  return spares.splice(index, 1)[0]!
}

/** Nothing may use these arrays afterwards. */
export function giveBack(...arrays: ArrayBufferView[]): void {
  for (const { buffer } of arrays) {
    if (buffer.byteLength < SMALLEST_BYTES) continue
    spares.push(buffer as ArrayBuffer)
    spareBytes += buffer.byteLength
  }
  while (spareBytes > MOST_SPARE_BYTES) spareBytes -= spares.shift()!.byteLength
}

type NumberArray = Uint8Array | Int32Array | Float64Array

interface ArrayType<T> {
  new (buffer: ArrayBuffer, byteOffset: number, length: number): T
  BYTES_PER_ELEMENT: number
}

/** Not zeroed. */
export function takeArray<T extends NumberArray>(Type: ArrayType<T>, length: number): T {
  const bytes = length * Type.BYTES_PER_ELEMENT
  if (bytes < SMALLEST_BYTES) return new Type(takeMemory(bytes), 0, length)
  // A row's cells would otherwise all lie at the same place in their pages, and push each other out of the cache.
  stagger = (stagger + 3 * CACHE_LINE_BYTES) % PAGE_BYTES
  return new Type(takeMemory(bytes + PAGE_BYTES), stagger, length)
}

/** A longer copy, whose new part is not zeroed. */
export function grown<T extends NumberArray>(array: T, length: number): T {
  const larger = takeArray(array.constructor as unknown as ArrayType<T>, length)
  larger.set(array)
  giveBack(array)
  return larger
}
