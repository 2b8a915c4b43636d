import { NONE } from '../../modes/mode.js'
import type { ColumnBuffer } from '../columns/column-buffer.js'
import type { Rows } from '../columns/rows.js'
import { giveBack, takeArray } from '../columns/spare-memory.js'

/** Compares two rows' keys byte for byte. */
export function sameKey(key: readonly ColumnBuffer[], heap: Buffer, a: number, b: number): boolean {
  for (const { states, words, width, usesHeap } of key) {
    if (states[a] !== states[b]) return false
    if (usesHeap) {
      const length = words[a * 2 + 1]!
      if (length !== words[b * 2 + 1]) return false
      for (let left = words[a * 2]!, right = words[b * 2]!, end = left + length; left < end;)
        if (heap[left++] !== heap[right++]) return false
    } else
      for (let word = 0; word < width; word++) if (words[a * width + word] !== words[b * width + word]) return false
  }
  return true
}

const mix = (hash: number, word: number): number => Math.imul((hash ^ word) + (hash >>> 15), 0x9e3779b1)

function mixIn(hashes: Int32Array, { words, width, usesHeap }: ColumnBuffer, heap: Buffer): void {
  for (let row = 0; row < hashes.length; row++) {
    let hash = hashes[row]!
    if (usesHeap)
      for (let at = words[row * 2]!, end = at + words[row * 2 + 1]!; at < end; at++) hash = mix(hash, heap[at]!)
    else for (let word = 0; word < width; word++) hash = mix(hash, words[row * width + word]!)
    hashes[row] = mix(hash, 1)
  }
}

/** Each row's neighbours among the rows of its key, or NONE. */
export interface KeyChains {
  previous: Int32Array
  next: Int32Array
}

/** `latest` is an empty hash table, whose length is a power of two. */
function link(
  { previous, next }: KeyChains,
  key: readonly ColumnBuffer[],
  heap: Buffer,
  hashes: Int32Array,
  latest: Int32Array,
): void {
  const shift = Math.clz32(latest.length) + 1
  for (let row = 0; row < hashes.length; row++) {
    const hash = hashes[row]!
    let bucket = hash >>> shift
    let other = latest[bucket]!
    while (other !== NONE && !(hashes[other] === hash && sameKey(key, heap, other, row))) {
      other = latest[(bucket = (bucket + 1) & (latest.length - 1))]!
    }
    latest[bucket] = row
    previous[row] = other
    if (other !== NONE) next[other] = row
  }
}

export function chainByKey({ count, heap }: Rows, key: readonly ColumnBuffer[]): KeyChains {
  const hashes = takeArray(Int32Array, count).fill(0)
  for (const buffer of key) mixIn(hashes, buffer, heap.bytes)
  const latest = takeArray(Int32Array, 2 ** (33 - Math.clz32(count))).fill(NONE)
  const chains = { previous: takeArray(Int32Array, count), next: takeArray(Int32Array, count).fill(NONE) }
  link(chains, key, heap.bytes, hashes, latest)
  giveBack(hashes, latest)
  return chains
}
