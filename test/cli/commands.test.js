import assert from 'node:assert/strict'
import { existsSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { cli, jsonLines, writeConnector } from '../support/cli.js'
import { change } from '../support/debezium.js'
import { changeLogIn } from '../support/in-process.js'
import { scratch } from '../support/scratch.js'

test('the exit status tells done, dead letters, a stopped table and bad usage apart', async () => {
  const folder = scratch()
  const { source, add } = changeLogIn(folder)
  const file = writeConnector(folder, { source })
  add([change('c', { id: 1 }), { key: '{"id":2}', value: 'oops' }])
  assert.deepEqual([(await cli('run', file, '--once')).code, (await cli('run', file, '--once')).code], [3, 0])
  const [letter, ...others] = jsonLines((await cli('dead-letters', 'list', file, '--json')).stdout)
  assert.deepEqual([letter.topic, letter.partition, letter.offset, atob(letter.value), others], ['t', 0, 1, 'oops', []])

  add([{ key: '{"other":1}', value: change('c', { id: 1, other: 1 }).value }])
  for (const [args, status, message] of [
    [['run', file, '--once'], 1, /error: dbo\.t stopped\. The key of dbo\.t/],
    [['run', join(folder, 'missing.yaml')], 2, /there is no such file/],
    [['run', file, '--twice'], 2, /unknown option/],
  ]) {
    const { code, stdout, stderr } = await cli(...args)
    assert.deepEqual([code, stdout], [status, ''])
    assert.match(stderr, message)
    assert.doesNotMatch(stderr, /^\s+at /m)
  }
})

test('the demo survives a kill, checks its tables, can be run again, and prints a query that works', async () => {
  const folder = join(scratch(), 'demo')
  await cli('demo', '--folder', folder, '--changes', '500')
  const { code, stdout } = await cli('demo', '--folder', folder, '--changes', '3001')
  assert.match(stdout, /Killed the connector.*Loaded 3,001 changes/s)
  assert.equal(stdout.match(/: no differences; /g).length, 3)
  assert.deepEqual([code, stdout.match(/every row matches/g).length], [0, 3])
  const [, file, sql] = /onelake-sync read (".*?") "(.*)"/.exec(stdout)
  assert.equal(jsonLines((await cli('read', JSON.parse(file), sql)).stdout).length, 4)
})

test("the demo leaves a folder of someone else's alone", async () => {
  const folder = scratch()
  writeFileSync(join(folder, 'data'), 'mine')
  assert.deepEqual([(await cli('demo', '--folder', folder)).code, existsSync(join(folder, 'data'))], [2, true])
  const { code, stderr } = await cli('demo', '--folder', join(folder, 'data'))
  assert.equal(code, 2)
  assert.match(stderr, /Choose another with --folder/)
})
