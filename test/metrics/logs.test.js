import assert from 'node:assert/strict'
import { test } from 'node:test'
import { cli, jsonLines, startCli, writeConnector } from '../support/cli.js'
import { change } from '../support/debezium.js'
import { changeLogIn } from '../support/in-process.js'
import { scratch } from '../support/scratch.js'

const PRIVATE = 'Ada-Lovelace'

function troubledConnector() {
  const folder = scratch()
  const { source, add } = changeLogIn(folder)
  const broken = [
    { key: `{"id":"${PRIVATE}"}`, value: `{"after":{"id":${PRIVATE}` },
    { key: PRIVATE, value: PRIVATE },
    { key: `{"id":"${PRIVATE}"}`, value: `{"op":"${PRIVATE}","source":{},"before":null,"after":{"id":"${PRIVATE}"}}` },
  ]
  add([change('c', { id: PRIVATE, n: 1 }), change('c', { id: 'b', n: PRIVATE }), ...broken])
  add([...broken, ...broken].map((record) => ({ ...record, topic: 'flood' })))
  return writeConnector(folder, { source, deadLetters: { maxInARow: 5 } })
}

test('piped logs are JSON lines that report rescues, dead letters and stops with no row value', async () => {
  const file = troubledConnector()
  const { stdout, stderr } = await cli('run', file, '--once')
  const lines = jsonLines(stderr.split(/^error: /m)[0])
  assert.equal(stdout, '')
  assert.ok(lines.every(({ time, level, msg }) => Date.parse(time) && level && msg))
  assert.ok(lines.some(({ rescued }) => rescued?.n === 1))
  assert.ok(lines.some(({ level, deadLetters }) => level === 'warn' && deadLetters))
  assert.ok(lines.some(({ table, code }) => table === 'dbo.flood' && code === 'DEAD_LETTER_FLOOD'))
  assert.doesNotMatch(stderr + (await cli('status', file)).stdout, /Ada|Lovelace/)
})

test('an unknown LOG_LEVEL is refused', async () => {
  const { code, stderr } = await startCli(['status', troubledConnector()], { env: { LOG_LEVEL: 'loud' } }).done
  assert.equal(code, 2)
  assert.match(stderr, /LOG_LEVEL: expected one of/)
})
