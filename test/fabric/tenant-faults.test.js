import assert from 'node:assert/strict'
import { test } from 'node:test'
import { gatherChecks } from '#src/operations/check/steps.js'
import { withResources } from '#src/operations/shared/resources.js'
import { topicTableOf } from '#src/operations/shared/topic-table.js'
import { verifyTable } from '#src/operations/verify/verify.js'
import { change } from '../support/debezium.js'
import { connectorOnFabric } from '../support/fabric/connector.js'

const row = (id, region, n, type = 'int32') => change('u', { id, region, n }, { types: { region: 'string', n: type } })
const rowsIn = (fabric) => fabric.sql('SELECT id, n FROM dbo.t ORDER BY id, n')
const BOTH = [row(1, 'EU', 1), row(2, 'US', 2)]
const AS_LOADED = [
  ['1', '1'],
  ['2', '2'],
]

/** Collects what a run logs at the level of warnings. */
function warningLog() {
  const warnings = []
  const log = { debug() {}, info() {}, error() {}, warn: (_, message) => warnings.push(message) }
  return { warnings, log }
}

test('a row filter stops its table before an upsert repeats a hidden row or a widening empties it', async (t) => {
  for (const next of [row(2, 'US', 3), row(1, 'EU', 'x', 'string')]) {
    const { fabric, load, services, settings } = await connectorOnFabric(t)
    await load(BOTH)
    const policy = fabric.filterRows('dbo.t', 'region', ['EU'])
    assert.deepEqual(await rowsIn(fabric), [['1', '1']])
    const stop = await load([next])
    assert.equal(stop.code, 'FORBIDDEN')
    assert.match(stop.message, /^Row-level security filters dbo\.t.*exemptFromRowSecurity/)
    await withResources(services(), async (resources) => {
      await assert.rejects(verifyTable(topicTableOf(resources, 't')), /Row-level security/)
      const checks = await gatherChecks(services(), resources.destination)
      await assert.rejects(checks.find(({ name }) => name === 'Row-level security').run(), /filters dbo\.t/)
    })
    policy.isEnabled = false
    assert.deepEqual(await rowsIn(fabric), AS_LOADED)

    // What the stop prevents, if the setting is wrong.
    policy.isEnabled = true
    assert.equal(
      await load([], { destination: { ...settings.destination, exemptFromRowSecurity: ['dbo.t'] } }),
      undefined,
    )
    policy.isEnabled = false
    const damaged = next.value.includes('"x"')
      ? [
          ['1', 'x'],
          ['2', null],
        ]
      : [...AS_LOADED, ['2', '3']]
    assert.deepEqual(await rowsIn(fabric), damaged)
  }
})

test('a row filter that is added in the middle of a merge undoes it', async (t) => {
  const { fabric, load } = await connectorOnFabric(t)
  await load(BOTH)
  let policy
  const fault = fabric.faults.once(
    { kind: 'delete' },
    () => void (policy = fabric.filterRows('dbo.t', 'region', ['EU'])),
  )
  assert.deepEqual([(await load([row(2, 'US', 3)])).code, fault.fired], ['FORBIDDEN', true])
  policy.isEnabled = false
  assert.deepEqual(await rowsIn(fabric), AS_LOADED)
})

test('errors that pass are retried on a new connection', async (t) => {
  const { fabric, load } = await connectorOnFabric(t)
  const update = { number: 24804, message: 'The operation was interrupted by a system update.' }
  const faults = [
    ['insert', update, /24804/],
    ['commit', update, /COMMIT/],
    [
      'copy',
      { number: 13840, message: "Access token couldn't be fetched for storage path." },
      /copyAs: workspace-identity/,
    ],
    ['begin', { number: 50000, message: 'The query was rejected due to current capacity constraints.' }, /capacity/],
  ]
  for (const [id, [kind, error, said]] of faults.entries()) {
    const { warnings, log } = warningLog()
    // The connection that meets it never works again.
    const fault = fabric.faults.once({ service: 'sql', kind }, { ...error, lasts: true })
    assert.equal(await load([row(id, 'EU', id)], {}, { log }), undefined)
    assert.ok(fault.fired)
    assert.equal(warnings.length, 1, warnings.join('\n'))
    assert.match(warnings[0], said)
  }
  assert.equal((await rowsIn(fabric)).length, faults.length)
})

test("the checkpoint's update counts as one row when Fabric reports it in several counts", async (t) => {
  const { fabric, load } = await connectorOnFabric(t)
  fabric.faults.splitsCounts = true
  assert.equal(await load(BOTH), undefined)
  assert.deepEqual(await rowsIn(fabric), AS_LOADED)
  assert.ok(fabric.logins > 0, 'the login followed its redirection')
})

for (const altersColumns of [true, false]) {
  test(`a tenant ${altersColumns ? 'with' : 'without'} ALTER COLUMN widens, and a rewrite says what it costs`, async (t) => {
    const { fabric, load } = await connectorOnFabric(t)
    const { warnings, log } = warningLog()
    fabric.faults.altersColumns = altersColumns
    assert.equal(await load([row(1, 'EU', 1), row(2, 'US', 2n ** 40n, 'int64')], {}, { log }), undefined)
    assert.deepEqual(await rowsIn(fabric), [
      ['1', '1'],
      ['2', '1099511627776'],
    ])
    const kinds = fabric.faults.steps.map(({ kind }) => kind)
    assert.deepEqual([kinds.includes('alter column'), kinds.includes('drop column')], [true, !altersColumns])
    assert.equal(
      warnings.some((said) => /Rewrote dbo\.t to widen n.*catalog.*time travel/.test(said)),
      !altersColumns,
    )
  })
}
