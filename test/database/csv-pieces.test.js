import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { pipeline } from 'node:stream/promises'
import { test } from 'node:test'
import { CsvPieces } from '#src/operations/database/csv-pieces.js'
import { seeded } from '../support/random.js'
import { scratch } from '../support/scratch.js'

const FIELDS = ['', '1', '""', '"a\nb"', '"""\n"""', '"é,\r\n"']

function piecesTo(use) {
  const folder = scratch()
  let paths = 0
  return new CsvPieces(() => join(folder, String(paths++)), use, 40)
}

test('a download is cut between rows, wherever its chunks end', async () => {
  const random = seeded(1)
  const rows = Array.from({ length: 200 }, () => `0,${random.pick(FIELDS)},${random.pick(FIELDS)}\n`)
  const [left, sizes] = [[...rows], []]
  const pieces = piecesTo(async ({ file, rows: count }) => {
    assert.equal(readFileSync(file, 'utf8'), left.splice(0, count).join(''))
    sizes.push(count)
  })
  const bytes = Buffer.from(rows.join(''))
  for (let at = 0; at < bytes.length;)
    await new Promise((resolve) => pieces.write(bytes.subarray(at, (at += 1 + random.below(20))), resolve))
  await pipeline([], pieces)
  assert.deepEqual([left, pieces.rows, sizes.length > 20], [[], 200, true])
})

test('a piece that cannot be used fails the download', async () => {
  const pieces = piecesTo(() => Promise.reject(new Error('disk full')))
  await assert.rejects(pipeline([Buffer.from('0,1\n'.repeat(50))], pieces), /disk full/)
})
