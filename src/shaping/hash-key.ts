import { createCipheriv, createDecipheriv, hash, randomBytes } from 'node:crypto'
import type { SqlSession } from '../core/sql.js'

const BLOCK_BYTES = 64
const DIGEST_BYTES = 32
/** In hex. */
export const HASH_BYTES = 2 * DIGEST_BYTES
/** A longer value is joined to the key in memory of its own. */
const SHORT_BYTES = 256
const CIPHER = 'aes-256-gcm'

/** The hex HMAC-SHA-256 of a value's text, for single values and for whole columns. */
export class HashKey {
  readonly #secret: string
  /** The key under each of RFC 2104's two pads, with room for what is hashed after it. */
  readonly #inner = Buffer.alloc(BLOCK_BYTES + SHORT_BYTES)
  readonly #outer = Buffer.alloc(BLOCK_BYTES + DIGEST_BYTES)
  /** Of `#inner`, by the value's length. */
  readonly #views: Buffer[] = []

  constructor(secret: string) {
    this.#secret = secret
    const bytes = Buffer.from(secret)
    const key = bytes.length > BLOCK_BYTES ? hash('sha256', bytes, 'buffer') : bytes
    for (let at = 0; at < BLOCK_BYTES; at++) {
      this.#inner[at] = (key[at] ?? 0) ^ 0x36
      this.#outer[at] = (key[at] ?? 0) ^ 0x5c
    }
  }

  /** For the thread that hashes columns. */
  get secret(): string {
    return this.#secret
  }

  /** Tells this key from another. No value's hash can equal it, since no text has this byte. */
  get id(): string {
    return this.hash(Buffer.of(0xff)).slice(0, 16)
  }

  hash(text: string | Buffer): string {
    const bytes = Buffer.from(text)
    return this.hashRange(bytes, 0, bytes.length)
  }

  /** Two one-shot hashes take under half the time of `createHmac`, which makes an object for each value. */
  hashRange(bytes: Uint8Array, start: number, length: number): string {
    const inner = this.#inner
    let padded: Buffer
    if (length > SHORT_BYTES)
      padded = Buffer.concat([inner.subarray(0, BLOCK_BYTES), bytes.subarray(start, start + length)])
    else {
      for (let at = 0; at < length; at++) inner[BLOCK_BYTES + at] = bytes[start + at]!
      padded = this.#views[length] ??= inner.subarray(0, BLOCK_BYTES + length)
    }
    const digest = hash('sha256', padded, 'binary')
    for (let at = 0; at < DIGEST_BYTES; at++) this.#outer[BLOCK_BYTES + at] = digest.charCodeAt(at)
    return hash('sha256', this.#outer)
  }

  /** Gives this key's id, the nonce, the encrypted text and its tag, joined by dots. */
  encrypt(text: string): string {
    const nonce = randomBytes(12)
    const cipher = createCipheriv(CIPHER, this.#cipherKey, nonce)
    const parts = [nonce, Buffer.concat([cipher.update(text), cipher.final()]), cipher.getAuthTag()]
    return [this.id, ...parts.map((part) => part.toString('base64'))].join('.')
  }

  /** Undefined if another key encrypted it. */
  decrypt(encrypted: string): string | undefined {
    const [id, ...parts] = encrypted.split('.')
    if (id !== this.id) return undefined
    const [nonce, bytes, tag] = parts.map((part) => Buffer.from(part, 'base64'))
    const decipher = createDecipheriv(CIPHER, this.#cipherKey, nonce!).setAuthTag(tag!)
    return Buffer.concat([decipher.update(bytes!), decipher.final()]).toString()
  }

  /** As with `id`, no value's hash can equal it. */
  get #cipherKey(): Buffer {
    return Buffer.from(this.hash(Buffer.of(0xfe)), 'hex')
  }

  /**
   * Returns what makes SQL for a hash on this session. DuckDB has no HMAC, so this is RFC 2104 over its `sha256`. The
   * key goes into variables, since an error would quote the query.
   */
  async inSql(session: SqlSession): Promise<(value: string) => string> {
    const [inner, outer] = [this.#inner, this.#outer].map((padded) => padded.toString('hex', 0, BLOCK_BYTES))
    await session.run(`SET VARIABLE inner_key = unhex('${inner}'); SET VARIABLE outer_key = unhex('${outer}')`)
    return (value) =>
      `sha256(getvariable('outer_key') || unhex(sha256(getvariable('inner_key') || encode(${value}::VARCHAR))))`
  }
}
