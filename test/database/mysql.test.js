// Against a real MySQL. The capture is a recording of real Debezium.
import assert from 'node:assert/strict'
import { after, before, describe, test } from 'node:test'
import { replayCapture, withSourceDatabase } from '../support/database-site.js'
import { startMysql } from '../support/databases.js'
import { change } from '../support/debezium.js'
import { startConnect } from '../support/kafka-connect.js'
import { needs } from '../support/programs.js'

const differing = ({ examples }) => examples.map(({ row, columns }) => `${row.id}: ${columns}`)

describe('MySQL', needs('mysqld'), () => {
  let server
  before(async () => (server = await startMysql()))
  after(() => server.stop())

  test('mysql-types: check names the setting, verify finds just what Debezium got wrong, and repair mends it', async (t) => {
    const it = await replayCapture(server, 'mysql-types', 'my2')
    assert.match(
      (await it.checks())['Source database'],
      /^FAILED my2\.nums\.bu is BIGINT UNSIGNED.* bigint\.unsigned\.handling\.mode=precise/,
    )
    // A wrapped number, the year 0000, a comma in an enum, and a zero date where null is not allowed.
    for (const [table, wrong] of [
      ['nums', ['1: bu', '101: bu', '102: y', '2: y']],
      ['texts', ['101: e']],
      ['times', ['102: dn,dtn', '2: dn,dtn']],
    ]) {
      const found = await it.compare(`dbo.${table}`, { repair: true })
      assert.deepEqual([differing(found), found.uncomparedColumns, found.lackedColumns], [wrong, [], []])
      assert.deepEqual(Object.keys(await it.found(`dbo.${table}`)), ['equal'])
    }
    assert.deepEqual(await it.sql('SELECT bu FROM dbo.nums WHERE id = 1'), [['18446744073709551615']])
    it.settings.database.connect = await startConnect(t, [
      { ...it.debezium, 'bigint.unsigned.handling.mode': 'precise' },
    ])
    assert.match((await it.checks())['Source database'], /^ok MySQL/)
  })

  test('a partial row image fails the check, until its cure is run', async () => {
    const { url, sql } = await server.create('shop')
    await sql("CREATE TABLE t (id int PRIMARY KEY, `a``b?` longtext); SET GLOBAL binlog_row_image = 'MINIMAL'")
    const it = withSourceDatabase(url)
    await it.load([change('c', { id: 1, 'a`b?': '"x",\n' })])
    const [, cure] = /^FAILED binlog_row_image is MINIMAL.* (SET PERSIST .*;)$/.exec(
      (await it.checks())['Source database'],
    )
    await sql(`${cure} INSERT INTO t VALUES (1, '"x",\\n')`)
    assert.match((await it.checks())['Source database'], /^ok/)
    assert.deepEqual(await it.found(), { equal: 1 })

    await sql("UPDATE t SET `a``b?` = repeat('x', 100000); SET GLOBAL max_allowed_packet = 65536")
    await assert.rejects(it.compare(), /longer than max_allowed_packet/)
    await sql('SET GLOBAL max_allowed_packet = DEFAULT')
    assert.match(
      (await withSourceDatabase(url.replace('reader:', 'reader:x')).checks())['Source database'],
      /Access denied/,
    )
  })
})
