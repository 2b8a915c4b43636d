import assert from 'node:assert/strict'
import { createHmac } from 'node:crypto'
import { test } from 'node:test'
import { hashOnThread } from '#src/shaping/hash-thread.js'

async function hashed(secret, text) {
  let hash
  const fill = ({ lengths, texts }) => (lengths.set([text.length]), texts.set(Buffer.from(text)))
  await hashOnThread({ secret }, { count: 1, bytes: text.length, fill, take: (hashes) => (hash = String(hashes)) })
  return hash
}

test('after an error has ended the hashing thread, the next batch is hashed', { timeout: 20_000 }, async () => {
  await assert.rejects(hashed(undefined, 'a'), TypeError)
  assert.equal(await hashed('secret', 'a'), createHmac('sha256', 'secret').update('a').digest('hex'))
})
