// Commands whose time is all start-up, and the demo.
import { join } from 'node:path'
import { scratch } from '../../test/support/scratch.js'
import { timeCli, timeNode } from '../support/measure.js'
import { medianRun, timeLoad, withTopic } from '../support/topics.js'

async function median(command, times, measure) {
  const runs = []
  while (runs.length < times) runs.push(await measure())
  const { seconds, mib } = medianRun(runs)
  return { command, ms: seconds * 1000, MiB: mib }
}

export default async function startUp() {
  return [
    await median('node alone', 9, () => timeNode(['-e', ''])),
    await median('--help', 9, () => timeCli(['--help'])),
    await withTopic({ count: 100 }, ({ settings }) => median('run --once, 100 changes', 5, () => timeLoad(settings()))),
    await median('demo', 1, () => timeCli(['demo', '--folder', join(scratch(), 'demo')])),
  ]
}
