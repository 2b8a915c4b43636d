import assert from 'node:assert/strict'
import { randomUUID } from 'node:crypto'
import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { test } from 'node:test'
import { DAY_MS } from '#src/core/clock.js'
import { newLoadId } from '#src/core/load-id.js'
import { withSession } from '#src/duckdb/engine.js'
import { change } from '../support/debezium.js'
import { connectorOnFabric, hurriedClock } from '../support/fabric/connector.js'

const TABLE = { schema: 'dbo', name: 't' }
const note = (id, text = 'short') => change('c', { id, note: text })
const notes = (fabric) => fabric.sql('SELECT id, DATALENGTH(note) FROM dbo.t ORDER BY id')
const filesIn = ({ folder }) => readdirSync(folder, { recursive: true }).filter((path) => path.endsWith('.parquet'))

async function sizeOf(fabric, column) {
  const sizes = `SELECT CHARACTER_MAXIMUM_LENGTH FROM INFORMATION_SCHEMA.COLUMNS WHERE COLUMN_NAME = '${column}'`
  return Number((await fabric.sql(sizes))[0][0])
}

async function warehouseOf(t, services) {
  const destination = await services().destination()
  t.after(() => destination.close())
  return destination.warehouse
}

test('a load in the steady state takes six round trips, in any mode', async (t) => {
  const { fabric, load } = await connectorOnFabric(t)
  await load(
    [1, 2, 3, 4].map((id) => note(id)),
    { batch: { maxRecords: 1 }, tableDefaults: { mode: 'soft-delete' } },
  )
  // The marks of completeness come apart from the loads, once for all tables.
  const trips = fabric.roundTrips.filter((sql) => !sql.includes('table_marks'))
  const starts = trips.flatMap((sql, index) => (sql.includes('COPY INTO') ? [index] : []))
  assert.equal(starts.length, 4)
  assert.equal(starts[3] - starts[2], 6)
})

test('opening contacts nothing, and using only the lake sends no SQL', async (t) => {
  const { fabric, services } = await connectorOnFabric(t)
  const destination = await services().destination()
  assert.deepEqual(fabric.faults.steps, [])
  await destination.lake.list('Files')
  await destination.close()
  assert.deepEqual([...new Set(fabric.faults.steps.map(({ service }) => service))], ['token', 'rest', 'onelake'])
})

test('text is sized in UTF-8 bytes, and grows only when a value does not fit', async (t) => {
  const { fabric, load } = await connectorOnFabric(t)
  const sizes = []
  for (const [id, text] of ['x', 'é'.repeat(500), 'é'.repeat(501), 'é'.repeat(4001)].entries()) {
    assert.equal(await load([note(id, text)]), undefined)
    sizes.push(await sizeOf(fabric, 'note'))
  }
  assert.deepEqual(sizes, [1000, 1000, 8000, -1])
  assert.deepEqual(await notes(fabric), [
    ['0', '1'],
    ['1', '1000'],
    ['2', '1002'],
    ['3', '8002'],
  ])
})

test('a widening that is cut at any step leaves the table as it was, and is then done again', async (t) => {
  const { fabric, load } = await connectorOnFabric(t)
  await load([note(1)])
  const columns = () =>
    fabric.sql("SELECT COLUMN_NAME, DATA_TYPE FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_NAME = 't'")
  fabric.faults.altersColumns = false
  const [before, seen] = [await columns(), []]
  const cut = async () => seen.push(await columns()) && 'drop'
  const steps = [
    { kind: 'add column' },
    { kind: 'update', text: /_sync_wider/ },
    { kind: 'drop column' },
    { kind: 'rename' },
  ]
  for (const step of steps) fabric.faults.once({ service: 'sql', when: 'after', ...step }, cut)
  assert.equal(await load([note(2, 'x'.repeat(2000))]), undefined)
  assert.deepEqual(seen, Array(steps.length).fill(before))
  assert.deepEqual(await notes(fabric), [
    ['1', '5'],
    ['2', '2000'],
  ])
})

test('two instances that create, alter and widen one table apply each record once', async (t) => {
  const { fabric, add, load } = await connectorOnFabric(t)
  const lengths = [1, 2, 1500, 3, 9000, 4]
  add(lengths.map((length, id) => change('c', { id, note: 'x'.repeat(length), [`extra${id >> 1}`]: id })))
  const settings = (maxRecords) => ({ batch: { maxRecords }, tableDefaults: { mode: 'append' } })
  assert.deepEqual(await Promise.all([load([], settings(1)), load([], settings(2))]), [undefined, undefined])
  assert.deepEqual(
    await notes(fabric),
    lengths.map((length, id) => [String(id), String(length)]),
  )
  assert.ok(fabric.sqlErrors.length > 0, 'the instances met')
})

test('a masked column is not widened, which would unmask it', async (t) => {
  const { fabric, load } = await connectorOnFabric(t)
  await load([change('c', { id: 1 })])
  await fabric.sql("ALTER TABLE dbo.t ADD note varchar(3) MASKED WITH (FUNCTION = 'default()')")
  assert.match((await load([note(2)])).message, /note of dbo.t must become varchar\(1000\), which would lose its mask/)
  assert.equal(await sizeOf(fabric, 'note'), 3)
})

test("a user's table is described, and read exactly", async (t) => {
  const { fabric, folder, services } = await connectorOnFabric(t)
  await fabric.sql(`CREATE TABLE dbo.t (a varchar(5), b varbinary(max), c numeric(38,2), d datetime2(3), e time(0), f uniqueidentifier, g char(3), h bit);
    INSERT INTO dbo.t VALUES ('é ', 0x00, 123456789012345678901234567890123456.78, '9999-12-31 23:59:59.999', '01:02:03', '00112233-4455-6677-8899-aabbccddeeff', 'x', 0),
    (NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1)`)
  const warehouse = await warehouseOf(t, services)
  const columns = await warehouse.columnsOf(TABLE)
  assert.deepEqual(columns, [
    { name: 'a', type: { kind: 'text' }, maxBytes: 5 },
    { name: 'b', type: { kind: 'binary' } },
    { name: 'c', type: { kind: 'decimal', precision: 38, scale: 2 } },
    { name: 'd', type: { kind: 'timestamp', digits: 3 } },
    { name: 'e', type: { kind: 'time', digits: 0 } },
    { name: 'f', type: { kind: 'uuid' } },
    { name: 'g', type: { kind: 'other', name: 'char(3)' } },
    { name: 'h', type: { kind: 'boolean' } },
  ])
  async function rowsWhere(condition) {
    await warehouse.exportRows(TABLE, columns, condition, join(folder, 'rows.parquet'))
    return (await withSession((session) => session.query(`FROM '${folder}/rows.parquet'`))).map(Object.values)
  }
  assert.deepEqual(await rowsWhere('h = 0'), [
    [
      'é ',
      '\\x00',
      '123456789012345678901234567890123456.78',
      '9999-12-31 23:59:59.999',
      '01:02:03',
      '00112233-4455-6677-8899-aabbccddeeff',
      'x  ',
      'false',
    ],
  ])
  assert.deepEqual(await rowsWhere('h = 1'), [[...Array(7).fill(null), 'true']])
  assert.deepEqual(await rowsWhere('h = 2'), [])
})

test('an adopted table keeps its types, and what does not fit them is rescued', async (t) => {
  const { fabric, load } = await connectorOnFabric(t)
  await fabric.sql('CREATE TABLE dbo.t (id uniqueidentifier NOT NULL, note varchar(3))')
  const id = '00112233-4455-6677-8899-AABBCCDDEEFF'
  for (const text of ['abc', 'éé'])
    assert.equal(await load([note(id, text)], { tableDefaults: { adopt: true } }), undefined)
  assert.deepEqual(await fabric.sql('SELECT CAST(id AS varchar(36)), note, _rescued FROM dbo.t'), [
    [id, null, '{"note":"éé"}'],
  ])
})

test('an export that breaks off fails, and the next one is whole', async (t) => {
  const { fabric, folder, load, services } = await connectorOnFabric(t)
  await load(Array.from({ length: 3000 }, (_, id) => note(id, 'x'.repeat(200))))
  const warehouse = await warehouseOf(t, services)
  const [columns, file] = [await warehouse.columnsOf(TABLE), join(folder, 'rows.parquet')]
  fabric.faults.once({ kind: 'select', when: 'after' }, 'drop')
  await assert.rejects(warehouse.exportRows(TABLE, columns, undefined, file), { code: 'UNAVAILABLE' })
  await assert.rejects(warehouse.exportRows(TABLE, columns, 'nothing = 1', file), /Invalid column name/)
  await warehouse.exportRows(TABLE, columns, undefined, file)
  assert.deepEqual(await withSession((session) => session.query(`SELECT count(DISTINCT id) AS n FROM '${file}'`)), [
    { n: '3000' },
  ])
})

test('what dead instances staged is swept, and what live ones are staging stays', async (t) => {
  const { fabric, load } = await connectorOnFabric(t)
  const [old, fresh] = [newLoadId(Date.now() - 2 * DAY_MS), newLoadId(Date.now())]
  const folder = join(
    fabric.lakehouse.folder,
    `Files/onelake-sync/shop/dbo.gone/load_date=${new Date().toISOString().slice(0, 10)}`,
  )
  mkdirSync(folder, { recursive: true })
  await fabric.sql('CREATE SCHEMA onelake_sync')
  for (const id of [old, fresh]) {
    writeFileSync(join(folder, `${id}_staged.parquet`), '')
    await fabric.sql(`CREATE TABLE onelake_sync.staging_${id} (c0 int); CREATE TABLE dbo.staging_${id} (c0 int)`)
  }
  await load([note(1)])
  assert.deepEqual(
    fabric.tableNames().filter((name) => name.includes('staging')),
    [`dbo.staging_${old}`, `dbo.staging_${fresh}`, `onelake_sync.staging_${fresh}`],
  )
  assert.deepEqual(
    filesIn(fabric.lakehouse).map((path) => path.split('/').at(-1)),
    [`${fresh}_staged.parquet`],
  )
})

test('files may be staged in another workspace, read by its identity, and kept as an archive', async (t) => {
  const { fabric, settings, load } = await connectorOnFabric(t)
  const raw = fabric.addItem('Landing', 'Lakehouse', 'Raw')
  const destination = {
    ...settings.destination,
    warehouse: fabric.warehouse.id,
    lakehouseWorkspace: 'Landing',
    lakehouse: 'Raw',
    copyAs: 'workspace-identity',
    archive: true,
  }
  await load([note(1)], { destination })
  await load([note(2)], { destination }, { clock: { ...hurriedClock, nowMs: () => Date.now() + 3 * DAY_MS } })
  assert.equal((await notes(fabric)).length, 2)
  assert.equal(filesIn(raw).length, 2)
  assert.match(filesIn(raw)[0], /^Files\/onelake-sync\/shop\/dbo\.t\/load_date=\d{4}-\d\d-\d\d\/\w+\.parquet$/)
  const copy = fabric.faults.steps.find(({ kind }) => kind === 'copy').text
  assert.match(copy, new RegExp(`^COPY INTO \\[Sales\\].*/${raw.workspaceId}/${raw.id}/.*'Workspace Identity'`, 's'))
})

test('turning the archive off sweeps what was abandoned, and nothing that was archived or that a user put there', async (t) => {
  const { fabric, settings, load } = await connectorOnFabric(t)
  await load([note(1)], { destination: { ...settings.destination, archive: true } })
  const [archived] = filesIn(fabric.lakehouse)
  const day = dirname(join(fabric.lakehouse.folder, archived))
  const emptied = join(day, '../load_date=2020-01-01')
  mkdirSync(emptied)
  for (const folder of [day, emptied])
    for (const name of [`${newLoadId(Date.now())}_staged.parquet`, `_${randomUUID()}.tmp`])
      writeFileSync(join(folder, name), '')
  writeFileSync(join(day, 'notes.txt'), '')
  await load([note(2)], {}, { clock: { ...hurriedClock, nowMs: () => Date.now() + 3 * DAY_MS } })
  assert.deepEqual(readdirSync(day).sort(), [basename(archived), 'notes.txt'])
  assert.equal(existsSync(emptied), false)
})

test('a stop after a COMMIT that got no answer keeps its file in the archive', async (t) => {
  const { fabric, settings, load } = await connectorOnFabric(t)
  const stop = new AbortController()
  const fault = fabric.faults.once({ kind: 'commit', when: 'after' }, () => {
    stop.abort()
    return 'drop'
  })
  await load([note(1)], { destination: { ...settings.destination, archive: true } }, { signal: stop.signal })
  assert.deepEqual([fault.fired, (await notes(fabric)).length, filesIn(fabric.lakehouse).length], [true, 1, 1])
})

test('the API is called again before the first COPY of each day', async (t) => {
  const { fabric, load } = await connectorOnFabric(t)
  let skewMs = 0
  fabric.faults.once({ kind: 'insert' }, () => {
    fabric.api.wasCalled = false
    skewMs = DAY_MS
  })
  const clock = { ...hurriedClock, nowMs: () => Date.now() + skewMs }
  assert.equal(await load([note(1), note(2)], { batch: { maxRecords: 1 } }, { clock }), undefined)
  assert.deepEqual([skewMs, (await notes(fabric)).length], [DAY_MS, 2])
})

test('an error names its cause, and holds no row value', async (t) => {
  const { fabric, load } = await connectorOnFabric(t)
  const message =
    "String or binary data would be truncated in table 't', column 'note'. Truncated value: 'O'Private capacity is paused'."
  fabric.faults.once({ kind: 'insert' }, { number: 2628, message })
  const error = await load([note(1)])
  assert.match(error.message, /error 2628.*column 'note'/)
  assert.doesNotMatch(error.message, /Private/)
  fabric.faults.once({ kind: 'copy' }, { number: 13822, message: "File 'x' cannot be opened." })
  assert.match((await load([])).message, /copyAs needs the Contributor role/)
  assert.equal(fabric.tableNames().length, 2)
})
