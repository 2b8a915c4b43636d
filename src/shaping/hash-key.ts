import { createCipheriv, createDecipheriv, createHash, createHmac, randomBytes } from 'node:crypto'
import type { SqlSession } from '../core/sql.js'

const BLOCK_BYTES = 64
const CIPHER = 'aes-256-gcm'

/** The hex HMAC-SHA-256 of a value's text, for single values and for whole columns. */
export class HashKey {
  readonly #key: Buffer

  constructor(secret: string) {
    const bytes = Buffer.from(secret)
    this.#key = bytes.length > BLOCK_BYTES ? createHash('sha256').update(bytes).digest() : bytes
  }

  /** Tells this key from another. No value's hash can equal it, since no text has this byte. */
  get id(): string {
    return this.hash(Buffer.of(0xff)).slice(0, 16)
  }

  hash(text: string | Buffer): string {
    return createHmac('sha256', this.#key).update(text).digest('hex')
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
    const padded = (pad: number): string =>
      Buffer.from(Buffer.alloc(BLOCK_BYTES).map((_, index) => (this.#key[index] ?? 0) ^ pad)).toString('hex')
    await session.run(
      `SET VARIABLE inner_key = unhex('${padded(0x36)}'); SET VARIABLE outer_key = unhex('${padded(0x5c)}')`,
    )
    return (value) =>
      `sha256(getvariable('outer_key') || unhex(sha256(getvariable('inner_key') || encode(${value}::VARCHAR))))`
  }
}
