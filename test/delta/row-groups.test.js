import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { join } from 'node:path'
import { test } from 'node:test'
import { joinRowGroups, PARQUET_OPTIONS } from '#src/delta/row-groups.js'
import { withSession } from '#src/duckdb/engine.js'
import { needsPython, PEER_PYTHON } from '../support/programs.js'
import { scratch } from '../support/scratch.js'

/** Columns that are plain, have dictionaries, or are of both kinds or all null in some of the small groups. */
const ROWS = `SELECT i - 5000 AS file_row_number, (5000 - i)::INT AS falling, i % 3 = 0 AS flag, (i % 7)::SMALLINT AS few,
  md5(i::VARCHAR) AS text, if(i < 4096, 'same', md5(i::VARCHAR)) AS mixed, if(i BETWEEN 2048 AND 4095, NULL, i / 3) AS gaps,
  NULL::VARCHAR AS empty, (i / 8)::DECIMAL(38, 3) AS wide, (-i / 8)::DECIMAL(18, 3) AS narrow, unhex(md5(i::VARCHAR)) AS bytes,
  DATE '0001-01-01' + i::INT AS day, make_timestamptz(i * 1000001) AS at FROM range(9000) AS numbers(i)`

test('joined row groups hold the same rows in the same order, with statistics that hide none', async (t) => {
  const folder = scratch()
  const [small, large] = [join(folder, 'small.parquet'), join(folder, 'large.parquet')]
  await withSession(async (session) => {
    await session.run(`COPY (${ROWS}) TO '${small}' (${PARQUET_OPTIONS}, ROW_GROUP_SIZE 2048)`)
    await joinRowGroups(session, small, large)
    const groups = (file) => session.query(`SELECT num_row_groups AS n FROM parquet_file_metadata('${file}')`)
    assert.deepEqual([await groups(small), await groups(large)], [[{ n: '5' }], [{ n: '1' }]])
    assert.deepEqual(await session.query(`FROM '${large}'`), await session.query(`FROM '${small}'`))
    const chunks =
      await session.query(`SELECT path_in_schema AS name, stats_min_value AS least, stats_max_value AS greatest,
      stats_null_count AS nulls, dictionary_page_offset IS NOT NULL AS dictionary FROM parquet_metadata('${large}')`)
    const facts = (name) => Object.values(chunks.find((chunk) => chunk.name === name)).slice(1)
    assert.deepEqual(facts('falling'), ['-3999', '5000', '0', 'false'])
    assert.deepEqual(facts('few'), ['0', '6', '0', 'true'])
    assert.deepEqual(facts('gaps'), [null, null, '2048', 'false'])
  })
  await t.test('for Arrow too', needsPython('pyarrow'), () => {
    const same =
      'import sys, pyarrow.parquet as pq; print(pq.read_table(sys.argv[1]).equals(pq.read_table(sys.argv[2])))'
    assert.equal(execFileSync(PEER_PYTHON, ['-c', same, small, large]).toString().trim(), 'True')
  })
})
