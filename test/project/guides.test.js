// Follows each guide as a reader would, in a copy of examples/shop, with stand-ins for Kafka and Fabric:
// - a `yaml` block that starts with "# NAME" is that file, and one with "# In NAME" sets its top-level keys there;
// - a block with a path after its language is that file;
// - a `console` block's commands must print what it shows, where … is any text, and succeed unless they say "# exits with".
import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { test } from 'node:test'
import { parse, stringify } from 'yaml'
import { BIN, jsonLines } from '../support/cli.js'
import { startFabric } from '../support/fabric/index.js'
import { startStandIn } from '../support/kafka/cluster.js'
import { scratch } from '../support/scratch.js'

const SAMPLE = 'examples/shop'
/** `read` prints a table on a terminal, and a reader has one. */
const COMMAND = `onelake_sync() { [ "$1" = read ] && set -- "$@" --format table; "${process.execPath}" "${BIN}" "$@"; }`

async function kafkaWithSample(t) {
  const kafka = await startStandIn()
  t.after(() => kafka.close())
  const records = jsonLines(readFileSync(join(SAMPLE, 'changes.jsonl'), 'utf8'))
  for (const name of new Set(records.map(({ topic }) => topic))) {
    await kafka.createTopic({ name })
    const own = records.filter(({ topic }) => topic === name)
    await kafka.produce(
      name,
      own.map(({ key, payload, ts }) => ({ key, value: payload, timestampMs: ts })),
    )
  }
  return kafka
}

function readerIn(t) {
  const folder = scratch()
  cpSync(SAMPLE, folder, { recursive: true })
  const [clusters, exported] = [new Map(), []]
  let fabric

  function write(path, text) {
    mkdirSync(dirname(join(folder, path)), { recursive: true })
    writeFileSync(join(folder, path), text)
  }

  async function withStandIns(settings) {
    const [address] = settings.source?.brokers ?? []
    if (address) {
      if (!clusters.has(address)) clusters.set(address, await kafkaWithSample(t))
      settings.source.brokers = clusters.get(address).brokers
    }
    if (!settings.destination?.workspace) return settings
    if (!fabric) {
      fabric = await startFabric()
      t.after(() => fabric.close())
    }
    return { ...settings, ...fabric.access }
  }

  async function writeSettings(name, text, isPart) {
    const before = isPart ? parse(readFileSync(join(folder, name), 'utf8')) : {}
    write(name, stringify({ ...before, ...(await withStandIns(parse(text))) }))
  }

  function run(command) {
    if (command.startsWith('export ')) exported.push(command)
    const script = [COMMAND, ...exported, command.replace('onelake-sync', 'onelake_sync')].join('\n')
    return new Promise((resolve) =>
      execFile(
        'sh',
        ['-c', script],
        { cwd: folder, env: { ...process.env, ...fabric?.env } },
        (error, stdout, stderr) => resolve({ status: error?.code ?? 0, stdout, stderr }),
      ),
    )
  }

  return { write, writeSettings, run }
}

const asPattern = (shown) =>
  new RegExp(
    `^${shown
      .trim()
      .replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')
      .replace(/\s+/g, '\\s+')
      .replaceAll('…', '.*')}$`,
    's',
  )

async function follow(t, page) {
  const reader = readerIn(t)
  let commands = 0
  for (const [, language, path, text] of page.matchAll(/^```(\w+) ?(.*?)\n(.*?)^```/gms)) {
    const [, isPart, name] = /^# (In )?(\w+\.yaml)\n/.exec(text) ?? []
    if (name) await reader.writeSettings(name, text, isPart)
    if (path) reader.write(path, text)
    if (language !== 'console') continue
    for (const step of text.split(/^\$ /m).slice(1)) {
      const [, command, shown] = /^((?:[^"\n]|"[^"]*")*)\n(.*)/s.exec(step)
      const { status, stdout, stderr } = await reader.run(command)
      const expected = Number(/# exits with (\d)/.exec(command)?.[1] ?? 0)
      const isAsShown = status === expected && asPattern(shown).test(stdout.trim())
      assert.ok(isAsShown, `${command}\nexited with ${status}, and printed:\n${stdout}${stderr}`)
      commands++
    }
  }
  assert.ok(commands, 'A guide needs an example.')
}

for (const name of readdirSync('docs/guides'))
  test(`the examples in ${name} print what it shows`, (t) => follow(t, readFileSync(join('docs/guides', name), 'utf8')))
