// What metrics cost: the same backlog loaded without them, and with them scraped 15 times as often as is usual.
import { once } from 'node:events'
import { createServer } from 'node:net'
import { scrape } from '../../test/support/metrics.js'
import { median } from '../support/measure.js'
import { timeLoad, withTopic } from '../support/topics.js'

const SCRAPE_EVERY_MS = 1000
const ROUNDS = 16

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

/** The mean ratio of a figure within pairs, as a percentage, and its 95% margin. */
function excess(pairs, figure) {
  const each = pairs.map(([plain, other]) => 100 * Math.log(other[figure] / plain[figure]))
  const mean = each.reduce((sum, value) => sum + value) / each.length
  const variance = each.reduce((sum, value) => sum + (value - mean) ** 2, 0) / (each.length - 1)
  return `${mean.toFixed(1)} ± ${(2 * Math.sqrt(variance / each.length)).toFixed(1)}`
}

export default function metrics({ scale }) {
  const count = Math.round(1_000_000 * scale)
  return withTopic({ count }, async ({ changes, settings }) => {
    const rows = []
    for (const [against, load] of Object.entries({ 'off too': timeLoad, scraped: timeScrapedLoad })) {
      const pairs = []
      // A machine's speed drifts by far more than metrics cost, so the two of a pair run at the same time.
      for (let round = 0; round < ROUNDS; round++) {
        const inTurn = (pair) => (round % 2 ? pair.toReversed() : pair)
        const running = inTurn([timeLoad, load]).map((start) => start(settings(), { rows: changes.rowsLeft() }))
        pairs.push(inTurn(await Promise.all(running)))
      }
      rows.push({
        'metrics off, against': against,
        pairs: ROUNDS,
        scrapes: median(pairs.map(([, { scrapes = 0 }]) => scrapes)),
        'time +%': excess(pairs, 'seconds'),
        'CPU +%': excess(pairs, 'cpuSeconds'),
      })
    }
    return rows
  })
}
