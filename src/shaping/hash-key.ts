import { createHash, createHmac } from 'node:crypto'
import type { SqlSession } from '../core/sql.js'

const BLOCK_BYTES = 64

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
