// Prune, erase and alter run beside a connector, through the Fabric stand-in, and are struck at their commits.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { withResources } from '#src/operations/shared/resources.js'
import { topicTableOf } from '#src/operations/shared/topic-table.js'
import { verifyTable } from '#src/operations/verify/verify.js'
import { writeConnector } from '../support/cli.js'
import { msAt } from '../support/day-two.js'
import { servicesIn } from '../support/in-process.js'
import { tableRows } from '../support/model.js'
import { findings } from '../support/recovery.js'
import { runningConnector, STEPS } from './struck-command.js'

for (const [into, { ready, commit }] of Object.entries(STEPS))
  test(`prune, erase and alter in a ${into} that are killed, outrun and not answered leave the table right`, async (t) => {
    const { folder, settings, topic, change, fired, struck } = await runningConnector(t, into)
    const [before, after] = ['before', 'after'].map((when) => ({ ...commit, when }))
    // A delete writes no Parquet to a Delta table.
    const staged = into === 'lakehouse' ? before : ready
    const killedBefore = [before, (kill) => kill().then(() => 'drop')]
    const killedAfter = [after, (kill) => kill().then(() => undefined)]
    const lostReply = [after, () => 'drop']
    async function succeeds(command, faults) {
      const { code, stderr } = await struck(command, faults)
      assert.equal(code, 0, stderr)
    }
    const look = () =>
      withResources(servicesIn(folder, settings), async (resources) => [
        (await tableRows(resources.destination)).map(({ id }) => Number(id)).sort(),
        findings(await verifyTable(topicTableOf(resources, topic))),
      ])
    await change(2, 9)
    await change(3, 9)

    const prune = ['prune', 'dbo.t', '--not-seen-since', new Date(msAt(4)).toISOString()]
    await struck(prune, { 'kill before the commit': killedBefore })
    await succeeds(prune, { 'a load changes a key': [staged, () => change(2, 9)], 'lost reply': lostReply })
    assert.deepEqual(await look(), [[2, 3], { equal: 2, pruned: 1 }])

    const erase = ['erase', 'dbo.t', '--key', 'id=3']
    await struck(erase, { 'kill after the commit': killedAfter })
    await succeeds(erase, { 'a load brings the key': [staged, () => change(3, 9)] })
    await change(3, 9)
    assert.deepEqual(await look(), [[2], { equal: 1, pruned: 1 }])

    // The connector's own file names no mode, so it follows the table's.
    settings.tableDefaults = { mode: 'history' }
    writeConnector(folder, settings)
    await struck(['alter', 'dbo.t'], { 'kill once it has paused': killedAfter })
    await succeeds(['alter', 'dbo.t'], { 'rows are ready': [ready, () => undefined], 'lost reply': lostReply })
    await change(2, 9)
    assert.deepEqual(await look(), [[2, 2], { equal: 2, earlier: 1, pruned: 1 }])
    assert.equal(fired.length, 8)
  })
