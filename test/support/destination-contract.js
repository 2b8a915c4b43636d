// What every destination and every lake must do, whatever stands behind it.
import assert from 'node:assert/strict'
import { randomBytes } from 'node:crypto'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { after, describe, test } from 'node:test'
import { tableSettings } from '#src/config/table-settings.js'
import { connectorFolder } from '#src/core/lake.js'
import { MODES } from '#src/core/table.js'
import { checkpointTableOf } from '#src/destinations/warehouse/checkpoint-table.js'
import { trialLoad } from '#src/destinations/warehouse/trial-load.js'
import { dropTable } from '#src/destinations/warehouse/warehouse.js'
import { withSession } from '#src/duckdb/engine.js'
import { change, decimal } from './debezium.js'
import { changeLogIn, runOnce, servicesIn } from './in-process.js'
import { checkAgainstModel } from './model-check.js'
import { scratch } from './scratch.js'

/** Each table has a connector of its own, since they are all loaded from a topic of one name. */
const connectorOf = ({ name }) => /\w+/.exec(name)[0].replaceAll('_', '-')

const bytes = (text) => Buffer.from(text)

function lakeCases(lake, root) {
  test('a missing file is undefined, a missing folder is empty, and removing either is no error', async () => {
    assert.equal(await lake.read(`${root}/none/file`), undefined)
    assert.deepEqual(await lake.list(`${root}/none`), [])
    await lake.remove(`${root}/none`)
  })

  test('files of any name are written, replaced, listed, lent and removed', async () => {
    const folder = `${root}/names`
    const paths = ['a b+c.csv', 'deep/50% é?#&=.json.gz', 'empty'].map((name) => `${folder}/${name}`)
    await lake.write(paths[0], bytes('old'))
    await lake.write(paths[0], bytes('new'))
    assert.equal(await lake.publish(paths[1], async (file) => writeFileSync(file, 'filled') ?? 'result'), 'result')
    await lake.write(paths[2], bytes(''))
    const listed = async (options) =>
      (await lake.list(folder, options)).map((entry) => [entry.path, entry.isDirectory ? 'folder' : entry.bytes])
    const [first, deep, last] = [
      [paths[0], 3],
      [`${folder}/deep`, 'folder'],
      [paths[2], 0],
    ]
    assert.deepEqual(await listed(), [first, deep, last])
    assert.deepEqual(await listed({ recursive: true }), [first, deep, [paths[1], 6], last])
    assert.deepEqual(await lake.read(paths[2]), bytes(''))
    const lent = await lake.withLocalFiles(paths, async (files) => [
      files[1].slice(-8),
      ...files.map((file) => readFileSync(file, 'utf8')),
    ])
    assert.deepEqual(lent, ['.json.gz', 'new', 'filled', ''])
    await lake.remove(folder)
    assert.deepEqual(await listed(), [])
  })

  test('of rivals that create one file, exactly one wins, and the file is its own', async () => {
    const path = `${root}/race/0.json`
    const won = await Promise.all(['0', '1', '2', '3', '4', '5'].map((rival) => lake.create(path, bytes(rival))))
    assert.equal(won.filter(Boolean).length, 1)
    assert.deepEqual(await lake.read(path), bytes(String(won.indexOf(true))))
    assert.equal((await lake.list(`${root}/race`)).length, 1)
  })
}

function tableCases({ services, destination, settings, newTable }) {
  const settingsFor = (table) => ({ ...settings, name: connectorOf(table) })

  /** Loads each list of records in a run of its own, and returns the named columns as sorted rows of text. */
  async function loaded(runs, names, options) {
    const [folder, table] = [scratch(), newTable(options?.suffix)]
    const { source, add } = changeLogIn(folder)
    const tables = { t: { name: `${table.schema}.${table.name}`, ...options?.table } }
    for (const records of runs) {
      add(records)
      assert.deepEqual([...(await runOnce(folder, { ...settingsFor(table), source, tables })).stopped], [])
    }
    const store = destination.table({ table, addColumns: {} })
    const { columns } = await store.inspect()
    const file = join(folder, 'rows.parquet')
    await store.exportRows(
      names.map((name) => columns.find((each) => each.name === name)),
      file,
    )
    return (await withSession((session) => session.query(`FROM '${file}' ORDER BY ALL`))).map(Object.values)
  }

  test('every type is loaded, merged, widened and read back exactly', async () => {
    const trial = { ...tableSettings(services.connector, 'check'), table: newTable() }
    assert.match(await trialLoad(destination, settings.name, trial, services.context), /exactly/)
  })

  test('binary keys that differ only in trailing zero bytes stay apart', async () => {
    const types = { id: 'bytes', n: 'int32' }
    const row = (hex, n) => change('u', { id: Buffer.from(hex, 'hex'), n }, { types })
    const rows = await loaded(
      [
        [row('61', 1), row('6100', 2), row('', 3)],
        [row('61', 4), row('00', 5)],
      ],
      ['id', 'n'],
    )
    assert.deepEqual(rows, [
      ['', '3'],
      ['\\x00', '5'],
      ['a', '4'],
      ['a\\x00', '2'],
    ])
  })

  test('awkward names and text stay what they are', async () => {
    const [name, text] = [`a]b'c"[%.é`, "\ufeff'; DROP TABLE x; --\\\n\u0000 "]
    const row = (id, value) => change('c', { id, [name]: value })
    const long = '😀'.repeat(2001)
    const rows = await loaded([[row(1, text)], [row(2, long)]], ['id', name], {
      suffix: destination.warehouse ? " ]'é" : ' ]é',
    })
    assert.deepEqual(rows, [
      ['1', text],
      ['2', long],
    ])
  })

  test('a number column widens step by step, up to text, with no loss', async () => {
    const row = (id, type, n) => [change('c', { id, n }, { types: { n: type } })]
    const runs = [
      row(1, 'int16', -7),
      row(2, 'int64', 2n ** 62n),
      row(3, decimal(30, 2), Buffer.from([50])),
      row(4, decimal(50, 2), Buffer.from([1])),
    ]
    assert.deepEqual(
      (await loaded(runs, ['id', 'n'])).map(([, n]) => n),
      ['-7.00', '4611686018427387904.00', '0.50', '0.01'],
    )
  })

  for (const mode of destination.warehouse ? ['history'] : MODES)
    test(`changes give the rows of the model in ${mode}`, () => {
      const table = newTable()
      return checkAgainstModel({ seed: 3, mode, count: 60, table, settings: settingsFor(table) })
    })
}

function warehouseCases({ services, destination, newTable }) {
  const { warehouse } = destination

  test('check makes a trial load', async () => {
    const trial = destination
      .checks(tableSettings(services.connector, 'check'))
      .find(({ name }) => name === 'Trial load')
    assert.match(await trial.run(), /exactly/)
  })

  test('a transaction keeps nothing unless its guard changes one row and all of it succeeds', async () => {
    const table = warehouse.dialect.table(newTable())
    await warehouse.run(warehouse.dialect.createSchema('dbo'))
    await warehouse.run(`CREATE TABLE ${table} (n int)`)
    await warehouse.run(`INSERT INTO ${table} VALUES (1)`)
    const [guard, insert] = [(n) => `UPDATE ${table} SET n = 2 WHERE n = ${n}`, `INSERT INTO ${table} VALUES (9)`]
    const rows = async () => (await warehouse.query(`SELECT n FROM ${table} ORDER BY n`)).map(({ n }) => n)
    assert.equal(await warehouse.transact(guard(0), [insert]), false)
    await assert.rejects(warehouse.transact(guard(1), [`INSERT INTO ${table} VALUES (CAST('x' AS int))`, insert]))
    assert.deepEqual(await rows(), ['1'])
    assert.equal(await warehouse.transact(guard(1), [insert]), true)
    assert.deepEqual(await rows(), ['2', '9'])
  })
}

/** `settings` are a connector's, with its destination. Whatever the suite makes there, it removes. */
export async function describeDestination(title, settings) {
  const id = randomBytes(4).toString('hex')
  const named = { ...settings, name: `contract-${id}` }
  const services = servicesIn(scratch(), named)
  const destination = await services.destination()
  const { warehouse, lake } = destination
  const root = connectorFolder(named.name)
  const tables = []
  const newTable = (suffix = '') =>
    tables[tables.push({ schema: 'dbo', name: `contract_${id}_${tables.length}${suffix}` }) - 1]
  describe(title, () => {
    lakeCases(lake, root)
    tableCases({ services, destination, newTable, settings: named })
    if (warehouse) warehouseCases({ services, destination, newTable })
    after(async () => {
      for (const table of tables) {
        await lake.remove(connectorFolder(connectorOf(table)))
        if (!warehouse) await lake.remove(await destination.folderOf(table))
        else
          for (const each of [table, checkpointTableOf(table)])
            await warehouse.run(dropTable(warehouse.dialect.table(each)))
      }
      await lake.remove(root)
      await destination.close()
    })
  })
}
