// What metrics cost: the same backlog loaded without them, and with them scraped 15 times as often as is usual.
import { once } from 'node:events'
import { createServer } from 'node:net'
import { scrape } from '../../test/support/metrics.js'
import { median } from '../support/measure.js'
import { figures, medianRun, timeLoad, withTopic } from '../support/topics.js'

const SCRAPE_EVERY_MS = 1000
const ROUNDS = 6

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1')
  await once(server, 'listening')
  const { port } = server.address()
  await once(server.close(), 'close')
  return port
}

async function timeScrapedLoad(settings, options) {
  const port = await freePort()
  let scrapes = 0
  // The port is closed while the process starts and ends.
  const tryScrape = () => scrape(port).then(() => scrapes++, Boolean)
  const timer = setInterval(tryScrape, SCRAPE_EVERY_MS)
  try {
    return { ...(await timeLoad({ ...settings, metrics: { port } }, options)), scrapes }
  } finally {
    clearInterval(timer)
  }
}

export default function metrics({ scale }) {
  const count = Math.round(1_000_000 * scale)
  return withTopic({ count }, async ({ changes, settings }) => {
    const loads = Object.entries({ off: timeLoad, scraped: timeScrapedLoad })
    const runs = { off: [], scraped: [] }
    // In turns, and each first as often as second, so that a drift in the machine's speed falls on both.
    for (let round = 0; round < ROUNDS; round++) {
      for (const [kind, load] of round % 2 ? loads.toReversed() : loads)
        runs[kind].push(await load(settings(), { rows: changes.rowsLeft() }))
    }
    const cost = (kind, figure) => 100 * (median(runs[kind].map((run, at) => run[figure] / runs.off[at][figure])) - 1)
    return Object.keys(runs).map((kind) => ({
      metrics: kind,
      ...figures(count, medianRun(runs[kind])),
      scrapes: medianRun(runs[kind]).scrapes ?? 0,
      'time +%': cost(kind, 'seconds'),
      'CPU +%': cost(kind, 'cpuSeconds'),
    }))
  })
}
