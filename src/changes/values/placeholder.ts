import { createHash } from 'node:crypto'
import { formatUuid } from './value.js'

/** Java's `UUID.nameUUIDFromBytes`. */
function nameUuid(bytes: Buffer): string {
  const hash = createHash('md5').update(bytes).digest()
  hash[6] = (hash[6]! & 0x0f) | 0x30
  hash[8] = (hash[8]! & 0x3f) | 0x80
  return formatUuid(hash)
}

/** Recognises, in each column type's form, what Debezium sends for a large value that did not change. */
export class Placeholder {
  /** Anything shorter is none. */
  readonly leastBytes: number
  readonly #formsByLength: (Buffer[] | undefined)[]

  constructor(marker: Buffer) {
    const text = marker.toString()
    const base64 = marker.toString('base64')
    const scalars = [text, base64, base64.replaceAll('+', '-').replaceAll('/', '_'), marker.toString('hex')]
    const nested = [...scalars.map((form) => [form]), [nameUuid(marker)], [...new Int8Array(marker)], { [text]: text }]
    const forms = [
      marker,
      ...[...scalars, ...nested.map((form) => JSON.stringify(form))].map((form) => Buffer.from(form)),
    ]
    this.#formsByLength = Array.from({ length: Math.max(...forms.map(({ length }) => length)) + 1 })
    this.leastBytes = Math.min(...forms.map(({ length }) => length))
    for (const form of forms) (this.#formsByLength[form.length] ??= []).push(form)
  }

  /** The range is text, bytes or compact JSON. */
  matches(bytes: Buffer, start: number, end: number): boolean {
    const forms = end - start < this.#formsByLength.length ? this.#formsByLength[end - start] : undefined
    if (!forms) return false
    for (const form of forms) if (form[0] === bytes[start] && form.compare(bytes, start, end) === 0) return true
    return false
  }
}
