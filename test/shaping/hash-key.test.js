import assert from 'node:assert/strict'
import { createHmac } from 'node:crypto'
import { test } from 'node:test'
import { withSession } from '#src/duckdb/engine.js'
import { HashKey } from '#src/shaping/hash-key.js'

for (const secret of ['short', 'k'.repeat(64), 'é'.repeat(50)]) {
  test(`a hash is Node's own HMAC, for values of any length and a key of ${Buffer.byteLength(secret)} bytes`, async () => {
    const key = new HashKey(secret)
    const expected = (text) => createHmac('sha256', secret).update(text).digest('hex')
    // Long ones first, so that a shorter one would show what they had left behind.
    for (let length = 600; length >= 0; length--) {
      const text = 'xß€'.repeat(length).slice(0, length)
      const bytes = Buffer.from(`<${text}>`)
      assert.equal(key.hash(text), expected(text))
      assert.equal(key.hashRange(bytes, 1, bytes.length - 2), expected(text))
    }
    const [row] = await withSession(async (session) =>
      session.query(`SELECT ${(await key.inSql(session))("'xß€'")} AS hash`),
    )
    assert.equal(row.hash, expected('xß€'))
  })
}
