// The command imports beside a running connector, through the Fabric stand-in, and is struck at its commits.
import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { withResources } from '#src/operations/shared/resources.js'
import { topicTableOf } from '#src/operations/shared/topic-table.js'
import { verifyTable } from '#src/operations/verify/verify.js'
import { eventually, startCli, writeConnector } from '../support/cli.js'
import { event } from '../support/day-two.js'
import { startFabric } from '../support/fabric/index.js'
import { servicesIn } from '../support/in-process.js'
import { startKafka } from '../support/kafka/cluster.js'
import { ON_ONELAKE } from '../support/lakehouse.js'
import { tableRows } from '../support/model.js'
import { findings } from '../support/recovery.js'
import { scratch } from '../support/scratch.js'
import { Instances } from './instances.js'

const EXPORTED = 40

/** The step at which an import's rows are ready, and the one that commits them. */
const STEPS = {
  warehouse: { ready: { when: 'after', kind: 'copy' }, commit: { service: 'sql', kind: 'commit' } },
  lakehouse: {
    ready: { service: 'onelake', when: 'after', kind: 'rename', text: /Tables\/.*\.parquet/ },
    commit: { service: 'onelake', kind: 'PUT', text: /_delta_log\/\d+\.json$/ },
  },
}

for (const [into, { ready, commit }] of Object.entries(STEPS))
  test(`an import into a ${into} that is killed, outrun and not answered adds each missing key once`, async (t) => {
    const [kafka, fabric, folder] = [await startKafka(), await startFabric(), scratch()]
    const topic = await kafka.createTopic()
    const destination = into === 'lakehouse' ? ON_ONELAKE : fabric.settings.destination
    const settings = { ...fabric.access, destination, source: kafka.source([topic]), batch: { every: '100ms' } }
    const file = writeConnector(folder, settings)
    const instances = new Instances(file, fabric.env)
    t.after(async () => {
      await instances.kill()
      await kafka.close()
      fabric.close()
    })
    const expected = new Map()
    let sent = 0
    async function change(updated, deleted) {
      const events = [event('u', updated, 'new', ++sent), event('d', deleted, null, ++sent)]
      expected.set(updated, 'new').set(deleted, undefined)
      await kafka.produce(topic, events)
      const loaded = () => instances.live[0].loads.reduce((sum, { applied }) => sum + applied, 0)
      await eventually('a load', () => (instances.checkHealth(), loaded() === sent))
    }
    instances.start()
    await change(0, 1)

    const fired = []
    /** Imports ids below `until`. The connector is idle unless a fault wakes it, so each step is the import's. */
    async function importing(until, faults) {
      const path = join(folder, 'export.csv')
      writeFileSync(path, `id,v\n${Array.from({ length: until }, (_, id) => `${id},old\n`).join('')}`)
      const { child, done } = startCli(['import', file, 'dbo.t', path], { env: { ...fabric.env, TMPDIR: scratch() } })
      const waiting = Object.entries(faults)
      let isStriking = false
      const remove = fabric.faults.hook((step) => {
        const [name, [{ text = /^/, ...fields }, strike]] = waiting[0] ?? ['', [{ text: /(?!)/ }]]
        if (isStriking || !text.test(step.text) || Object.entries(fields).some(([key, value]) => step[key] !== value))
          return undefined
        isStriking = true
        waiting.shift()
        fired.push(name)
        return Promise.resolve(strike(() => (child.kill('SIGKILL'), done))).finally(() => (isStriking = false))
      })
      return done.finally(remove)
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
