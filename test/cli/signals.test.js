import assert from 'node:assert/strict'
import { test } from 'node:test'
import { setTimeout as sleep } from 'node:timers/promises'
import { eventually, startCli, writeConnector } from '../support/cli.js'
import { change } from '../support/debezium.js'
import { connectorOnFabric } from '../support/fabric/connector.js'

/** A run whose first load waits at its commit until `release` is called. */
async function runHeldAtCommit(t) {
  const { fabric, folder, settings, add } = await connectorOnFabric(t)
  add([change('c', { id: 1 })])
  let release
  const released = new Promise((resolve) => (release = resolve))
  const hold = fabric.faults.once({ kind: 'commit' }, () => released)
  const run = startCli(['run', writeConnector(folder, settings)], { env: fabric.env })
  await eventually('the commit', () => hold.fired)
  run.child.kill('SIGINT')
  await eventually('the stop', () => run.output.stderr.includes('Stopping'))
  return { ...run, release }
}

test('a Ctrl-C that npx repeats still lets the load in flight finish', async (t) => {
  const { child, done, release } = await runHeldAtCommit(t)
  child.kill('SIGINT')
  await sleep(100)
  release()
  const { code, stderr } = await done
  assert.equal(code, 0, stderr)
  assert.match(stderr, /Loaded 1 record/)
})

test('a second Ctrl-C ends the process at once', async (t) => {
  const { child, done, release } = await runHeldAtCommit(t)
  await sleep(600)
  child.kill('SIGINT')
  const { code, stderr } = await done
  release()
  assert.equal(code, 1)
  assert.match(stderr, /Stopping without waiting/)
})
