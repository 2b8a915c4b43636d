import assert from 'node:assert/strict'
import { join } from 'node:path'
import { test } from 'node:test'
import { changeStream } from '../support/change-stream.js'
import { eventually, startCli, writeConnector } from '../support/cli.js'
import { changeLogIn } from '../support/in-process.js'
import { deltaAt, READERS } from '../support/lakehouse.js'
import { modelRows, parquetRows } from '../support/model.js'
import { seeded } from '../support/random.js'
import { scratch } from '../support/scratch.js'

const KILLS = 4

test('two instances that race and are killed append every change once', async () => {
  const folder = scratch()
  const root = join(folder, 'data')
  const log = changeLogIn(folder)
  const { records } = changeStream({ seed: 11, count: 400, partitions: 3, badRecords: false })
  const file = writeConnector(folder, {
    source: log.source,
    destination: { type: 'lakehouse', path: root },
    tables: { t: { mode: 'append', maxRecords: 7 } },
  })
  const random = seeded(11)
  const { log: delta } = deltaAt(root)
  const version = async () => (await delta.snapshot())?.version ?? -1
  const ended = []
  const start = () => startCli(['run', file])
  const instances = [start(), start()]
  const share = Math.ceil(records.length / KILLS)
  for (let kill = 0; kill < KILLS; kill++) {
    const target = (await version()) + 2 + random.below(6)
    log.add(records.slice(kill * share, (kill + 1) * share))
    await eventually('some commits', async () => (await version()) >= target)
    const victim = instances.shift()
    victim.child.kill('SIGKILL')
    ended.push(await victim.done)
    instances.push(start())
  }
  const last = await startCli(['run', file, '--once']).done
  assert.equal(last.code, 0, last.stderr)
  for (const { child } of instances) child.kill('SIGKILL')
  ended.push(last, ...(await Promise.all(instances.map(({ done }) => done))))

  assert.ok(ended.slice(0, KILLS).every(({ signal }) => signal === 'SIGKILL'))
  assert.ok(
    ended.some(({ stderr }) => stderr.includes('has moved')),
    'an instance lost a race',
  )
  for (const copy of READERS)
    assert.deepEqual(await parquetRows(await copy(root)), modelRows(records, 'append'), copy.name)
})
