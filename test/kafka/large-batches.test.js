import assert from 'node:assert/strict'
import { test } from 'node:test'
import { gzipSync } from 'node:zlib'
import { timeCli } from '../../bench/support/measure.js'
import { cli, writeConnector } from '../support/cli.js'
import { encodeBatch } from '../support/kafka/batches.js'
import { countRows, topicOnStandIn } from '../support/kafka/running.js'

const MAX_MIB = 768

test(`a record that expands to nearly the largest batch is a dead letter, in under ${MAX_MIB} MiB`, async (t) => {
  const { log, add, folder, settings } = await topicOnStandIn(t)
  const huge = { key: '{"id":0}', value: Buffer.alloc(250 * 2 ** 20, 'x') }
  add(0, 1)
  log.append(encodeBatch([huge], { attributes: 1, compress: (bytes) => gzipSync(bytes, { level: 1 }) }))
  add(1, 2)
  const file = writeConnector(folder, { ...settings, source: { ...settings.source, sessionTimeout: '1m' } })
  const { mib } = await timeCli(['run', file, '--once'], { accepted: [3] })
  assert.ok(mib < MAX_MIB, `${mib} MiB`)
  // It has no stored value, and must not pass for its key's tombstone.
  log.deleteBefore(3)
  await cli('dead-letters', 'replay', file)
  assert.match((await cli('dead-letters', 'list', file)).stdout, /over the size limit/)
  assert.equal(await countRows(folder), 2)
})
