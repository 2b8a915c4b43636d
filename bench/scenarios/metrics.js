// What metrics cost: the same backlog loaded without them, and with them scraped 15 times as often as is usual.
import { once } from 'node:events'
import { rmSync } from 'node:fs'
import { createServer } from 'node:net'
import { writeConnector } from '../../test/support/cli.js'
import { startKafka, uniqueName } from '../../test/support/kafka/cluster.js'
import { scrape } from '../../test/support/metrics.js'
import { startRegistry } from '../../test/support/registry.js'
import { scratch } from '../../test/support/scratch.js'
import { median, timeCli } from '../support/measure.js'
import { workload } from '../support/workload.js'

const SCRAPE_EVERY_MS = 1000
const ROUNDS = 6

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1')
  await once(server, 'listening')
  const { port } = server.address()
  await once(server.close(), 'close')
  return port
}

async function timeLoad(source, port) {
  const folder = scratch()
  const file = writeConnector(folder, { name: uniqueName('bench'), source, metrics: { port } })
  let scrapes = 0
  // The port is closed while the process starts and ends.
  const tryScrape = () => scrape(port).then(() => scrapes++, Boolean)
  const timer = port && setInterval(tryScrape, SCRAPE_EVERY_MS)
  try {
    return { ...(await timeCli(['run', file, '--once'])), scrapes }
  } finally {
    clearInterval(timer)
    rmSync(folder, { recursive: true })
  }
}

export default async function metrics({ scale }) {
  const count = Math.round(1_000_000 * scale)
  const { records, schemas } = workload({ count })
  const [kafka, registry] = await Promise.all([startKafka({ ownProcess: true }), startRegistry(schemas)])
  try {
    const topic = await kafka.createTopic({ partitions: 3 })
    await kafka.produce(topic, records())
    const source = kafka.source([topic], { schemaRegistry: { url: registry.url } })
    const runs = { off: [], scraped: [] }
    // In turns, and each first as often as second, so that a drift in the machine's speed falls on both.
    for (let round = 0; round < ROUNDS; round++) {
      for (const kind of round % 2 ? ['scraped', 'off'] : ['off', 'scraped'])
        runs[kind].push(await timeLoad(source, kind === 'scraped' ? await freePort() : undefined))
    }
    const typical = (kind, figure) => median(runs[kind].map((run) => run[figure]))
    const cost = (kind, figure) => 100 * (median(runs[kind].map((run, at) => run[figure] / runs.off[at][figure])) - 1)
    return Object.keys(runs).map((kind) => ({
      metrics: kind,
      'changes/s': count / typical(kind, 'seconds'),
      'CPU s': typical(kind, 'cpuSeconds'),
      MiB: typical(kind, 'mib'),
      scrapes: typical(kind, 'scrapes'),
      'time +%': cost(kind, 'seconds'),
      'CPU +%': cost(kind, 'cpuSeconds'),
    }))
  } finally {
    registry.close()
    await kafka.close()
  }
}
