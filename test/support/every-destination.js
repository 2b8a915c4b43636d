import assert from 'node:assert/strict'
import { join } from 'node:path'
import { after, before, describe, test } from 'node:test'
import { withSession } from '#src/duckdb/engine.js'
import { withResources } from '#src/operations/shared/resources.js'
import { topicTableOf } from '#src/operations/shared/topic-table.js'
import { verifyTable } from '#src/operations/verify/verify.js'
import { hurriedClock } from './fabric/connector.js'
import { startFabric } from './fabric/index.js'
import { changeLogIn, runOnce, servicesIn } from './in-process.js'
import { scratch } from './scratch.js'

const DESTINATIONS = {
  'the embedded warehouse': async () => ({ settings: { destination: { type: 'warehouse', path: 'data' } } }),
  'the Fabric stand-in': startFabric,
  'a lakehouse': async () => ({ settings: { destination: { type: 'lakehouse', path: 'data' } } }),
}

/**
 * Each case is `{ title, runs, table, select, rows }`. `runs` holds the records for one run after another, `table` is
 * its settings, and `select` is a query over `t` that must give `rows`, as text. On the embedded warehouse, `verify`
 * must agree. A case that sends no SQL of its own may say `isEmbeddedOnly`, to save time.
 */
export function onEveryDestination(allCases) {
  for (const [name, open] of Object.entries(DESTINATIONS)) {
    const cases = allCases.filter(({ isEmbeddedOnly }) => !isEmbeddedOnly || name.includes('embedded'))
    describe(name, () => {
      const [folder, stops] = [scratch(), new Map()]
      let place, settings
      before(async () => {
        place = await open()
        const { source, add } = changeLogIn(folder)
        const tables = Object.fromEntries(cases.map(({ table = {} }, index) => [`t${index}`, table]))
        settings = { ...place.settings, source, tables, hashKey: 'a key that only tests use, of enough length' }
        for (let run = 0; cases.some(({ runs }) => run < runs.length); run++) {
          add(
            cases.flatMap(({ runs }, index) => (runs[run] ?? []).map((record) => ({ ...record, topic: `t${index}` }))),
          )
          for (const stop of (await runOnce(folder, settings, { clock: hurriedClock })).stopped) stops.set(...stop)
        }
      })
      after(() => place.close?.())

      for (const [index, { title, select, rows }] of cases.entries()) {
        test(title, () =>
          withResources(servicesIn(folder, settings), async (resources) => {
            assert.equal(stops.get(`dbo.t${index}`), undefined)
            const subject = topicTableOf(resources, `t${index}`)
            const [store, file] = [
              resources.destination.table(subject.loader.settings),
              join(folder, `${index}.parquet`),
            ]
            await store.exportRows((await store.inspect()).columns, file)
            const found = await withSession((session) => session.query(`WITH t AS (FROM '${file}') ${select}`))
            assert.deepEqual(found.map(Object.values), rows)
            if (!name.includes('embedded')) return
            const { rows: counts, examples } = await verifyTable(subject)
            assert.equal(
              counts.missing + counts.extra + counts.different + counts.duplicate,
              0,
              JSON.stringify(examples),
            )
          }),
        )
      }
    })
  }
}
