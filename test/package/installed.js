// Run by .ci/package, in a folder where the package has been installed.
import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { copyFileSync, writeFileSync } from 'node:fs'
import { test } from 'node:test'
import { promisify } from 'node:util'
import kafkajs from 'kafkajs'
import { eventually, jsonLines, writeConnector } from '../support/cli.js'
import { change } from '../support/debezium.js'
import { startKafka, uniqueName } from '../support/kafka/cluster.js'
import '../support/kafka/compression.js'
import { portInLog, scrape } from '../support/metrics.js'

const COMMAND = 'node_modules/.bin/onelake-sync'
const exec = promisify(execFile)

async function quietly(running) {
  const { stdout, stderr } = await running
  assert.doesNotMatch(stderr, /warning|"level":"(warn|error)"/i)
  return stdout
}

test(`the demo runs on Node ${process.version}`, async () => {
  assert.equal((await quietly(exec(COMMAND, ['demo', '--changes', '5000']))).match(/every row matches/g).length, 3)
})

test('run loads each codec from Kafka, serves metrics, and idles with no warning', async (t) => {
  const kafka = await startKafka()
  t.after(() => kafka.close())
  const topic = await kafka.createTopic()
  const codecs = Object.values(kafkajs.CompressionTypes)
  for (const compression of codecs) await kafka.produce(topic, [change('c', { id: compression })], { compression })
  const name = uniqueName('installed')
  const file = writeConnector(process.cwd(), { name, source: kafka.source(topic), metrics: { port: 0 } })
  const running = exec(COMMAND, ['run', file])
  t.after(() => running.child.kill('SIGKILL'))
  let log = ''
  running.child.stderr.on('data', (text) => (log += text))
  await eventually('the load', async () => (await kafka.committed(name, topic))[0] === codecs.length)
  const metrics = await scrape(portInLog(log))
  assert.deepEqual([metrics.sum('records_total'), metrics.values('lag_records')], [codecs.length, [0]])
  running.child.kill()
  await quietly(running)
})

test('the library, which is not the bundle, loads from Kafka too', async (t) => {
  const kafka = await startKafka()
  t.after(() => kafka.close())
  const topic = await kafka.createTopic()
  await kafka.produce(topic, [change('c', { id: 1 })])
  const destination = { type: 'warehouse', path: 'library-data' }
  const settings = { name: uniqueName('installed'), source: kafka.source(topic), destination, metrics: { port: 0 } }
  const script = `import { runConnector } from 'onelake-sync'
    console.log((await runConnector(${JSON.stringify(settings)}, { once: true })).applied)`
  writeFileSync('library.js', script)
  assert.equal(await quietly(exec(process.execPath, ['library.js'], { timeout: 60_000 })), '1\n')
})

test("the library's example prints only what changed", async () => {
  copyFileSync(new URL('../../examples/load-and-read.js', import.meta.url), 'example.js')
  const lines = []
  for (const row of [
    { id: 1, status: 'new' },
    { id: 2, status: 'paid' },
  ]) {
    lines.push(`${change('c', row).value}\n`)
    writeFileSync('orders.jsonl', lines.join(''))
    assert.deepEqual(jsonLines(await quietly(exec(process.execPath, ['example.js', 'orders.jsonl']))), [row])
  }
})
