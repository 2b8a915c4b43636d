// The command imports beside a running connector, through the Fabric stand-in, and is struck at its commits.
import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { withResources } from '#src/operations/shared/resources.js'
import { topicTableOf } from '#src/operations/shared/topic-table.js'
import { verifyTable } from '#src/operations/verify/verify.js'
import { servicesIn } from '../support/in-process.js'
import { tableRows } from '../support/model.js'
import { findings } from '../support/recovery.js'
import { runningConnector, STEPS } from './struck-command.js'

const EXPORTED = 40

for (const [into, { ready, commit }] of Object.entries(STEPS))
  test(`an import into a ${into} that is killed, outrun and not answered adds each missing key once`, async (t) => {
    const { folder, settings, topic, expected, change, fired, struck } = await runningConnector(t, into)
    /** Imports ids below `until`. */
    async function importing(until, faults) {
      const path = join(folder, 'export.csv')
      writeFileSync(path, `id,v\n${Array.from({ length: until }, (_, id) => `${id},old\n`).join('')}`)
      return struck(['import', 'dbo.t', path], faults)
    }
    const [before, after] = ['before', 'after'].map((when) => ({ ...commit, when }))
    await importing(10, { 'kill before the commit': [before, (kill) => kill().then(() => 'drop')] })
    await importing(20, { 'kill after the commit': [after, (kill) => kill().then(() => undefined)] })
    const { code, stdout, stderr } = await importing(EXPORTED, {
      'a load changes its keys': [ready, () => change(30, 31)],
      'lost reply': [after, () => 'drop'],
    })

    assert.deepEqual([fired.length, code], [4, 0], stderr)
    assert.match(stdout, /Imported 18 rows/)
    await withResources(servicesIn(folder, settings), async (resources) => {
      const rows = (await tableRows(resources.destination)).map(({ id, v }) => `${id}=${v}`)
      const valueOf = (id) => (expected.has(id) ? expected.get(id) : 'old')
      const wanted = Array.from({ length: EXPORTED }, (_, id) => (valueOf(id) ? `${id}=${valueOf(id)}` : [])).flat()
      assert.deepEqual(rows.sort(), wanted.sort())
      assert.deepEqual(findings(await verifyTable(topicTableOf(resources, topic))), { equal: 2, imported: 36 })
    })
  })
