import assert from 'node:assert/strict'
import { join } from 'node:path'
import { test } from 'node:test'
import { bufferedRowsOf } from '#src/changes/staging/staged-rows.js'
import { duckdbDialect } from '#src/destinations/warehouse/duckdb-dialect.js'
import { writeStagedFile } from '#src/destinations/warehouse/staged-file.js'
import { withSession } from '#src/duckdb/engine.js'
import { scratch } from '../support/scratch.js'
import { readerFor, runOf } from '../support/topic-in-memory.js'

const dialect = duckdbDialect('none')
/** For each type of column, the values that it takes in turn. */
const VALUES = {
  boolean: [true, false, true],
  int: [-2147483648, 7],
  bigint: ['-9223372036854775808', '9007199254740993'],
  'decimal(4,2)': ['-99.99', '0.01'],
  'decimal(18,2)': ['9999999999999999.99', '-1.50'],
  'decimal(38,10)': ['-9999999999999999999999999999.9999999999', '4294967296.0000000001'],
  double: [0.1 + 0.2, -1e308],
  date: ['0001-01-01', '9999-12-31'],
  'time-micros': ['00:00:00', '23:59:59.999999'],
  'timestamp-micros': ['0001-01-01T00:00:00Z', '9999-12-31T23:59:59.999999Z'],
  binary: ['', '/wA='],
  text: ['', 'a', 'Größe 東京', 'x'.repeat(160), 'y'.repeat(161)],
}
const TYPES = Object.keys(VALUES)

function batchOf(count, isNull, more = () => ({})) {
  const reader = readerFor({ key: ['id'], columns: Object.fromEntries(TYPES.map((type, at) => [`v${at}`, type])) })
  const records = Array.from({ length: count }, (_, row) => {
    const cells = TYPES.map((type, at) => [`v${at}`, isNull(row + at) ? null : VALUES[type][row % VALUES[type].length]])
    // Some keys come twice, so that not every row is staged.
    return { value: JSON.stringify({ id: row % 1000, ...Object.fromEntries(cells), ...more(row) }) }
  })
  const run = runOf(records)
  for (let index = 0; index < count; index++) assert.equal(reader.read(run, index).kind, 'change')
  const decoded = reader.take()
  const batch = { ...decoded, ...decoded.fold() }
  assert.deepEqual(decoded.tally.rescued, new Map())
  return batch
}

const CASES = {
  'one row': [1, () => false],
  'no nulls': [1100, () => false],
  'only nulls': [9, () => true],
  'some nulls': [1100, (cell) => cell % 7 < 3],
  'several row groups': [21, (cell) => cell % 2, (row) => ({ long: String(row % 10).repeat(1e6) })],
}

for (const [name, recipe] of Object.entries(CASES)) {
  test(`a scratch file holds what DuckDB's own does, with ${name}`, async () => {
    const [batch, folder] = [batchOf(...recipe), scratch()]
    assert.ok(bufferedRowsOf(batch.rows))
    const [ours, theirs] = await Promise.all(
      [true, false].map(async (isScratch) => {
        const file = join(folder, `${isScratch}.parquet`)
        const { columns, rows } = await writeStagedFile(batch, dialect, file, { isScratch })
        const values = columns.map((column, at) => `${dialect.fromStaged(`c${at}`, column)} AS c${at}`)
        const query = `SELECT ${values.join(', ')} FROM '${file}'`
        return withSession(async (session) => ({
          rows,
          types: await session.query(`FROM (DESCRIBE ${query})`),
          values: await session.query(query),
          ...(await session.query(`SELECT num_row_groups > 1 AS several FROM parquet_file_metadata('${file}')`))[0],
        }))
      }),
    )
    assert.equal(ours.values.length, Math.min(recipe[0], 1000))
    assert.deepEqual(ours, { ...theirs, several: String(name === 'several row groups') })
  })
}
