// A command that changes rows runs beside a connector, through the Fabric stand-in, and is struck at its commits.
import { eventually, startCli, writeConnector } from '../support/cli.js'
import { event } from '../support/day-two.js'
import { startFabric } from '../support/fabric/index.js'
import { startKafka } from '../support/kafka/cluster.js'
import { ON_ONELAKE } from '../support/lakehouse.js'
import { scratch } from '../support/scratch.js'
import { Instances } from './instances.js'

/** The step at which a command's rows are ready, and the one that commits them. */
export const STEPS = {
  warehouse: { ready: { when: 'after', kind: 'copy' }, commit: { service: 'sql', kind: 'commit' } },
  lakehouse: {
    ready: { service: 'onelake', when: 'after', kind: 'rename', text: /Tables\/(dbo\/)?[tu]\/.*\.parquet/ },
    commit: { service: 'onelake', kind: 'PUT', text: /\/[tu]\/_delta_log\/\d+\.json$/ },
  },
}

/** A connector that has loaded key 0. `change(updated, deleted)` has it load two more changes, which `expected` keeps. */
export async function runningConnector(t, into, more) {
  const [kafka, fabric, folder] = [await startKafka(), await startFabric(), scratch()]
  const topic = await kafka.createTopic()
  const destination = into === 'lakehouse' ? ON_ONELAKE : fabric.settings.destination
  const settings = { ...fabric.access, destination, source: kafka.source([topic]), batch: { every: '100ms' }, ...more }
  const file = writeConnector(folder, settings)
  const instances = new Instances(file, fabric.env)
  t.after(async () => {
    await instances.kill()
    await kafka.close()
    fabric.close()
  })
  const expected = new Map()
  let sent = 0
  async function change(updated, deleted) {
    const events = [event('u', updated, 'new', ++sent), event('d', deleted, null, ++sent)]
    expected.set(updated, 'new').set(deleted, undefined)
    await kafka.produce(topic, events)
    const loaded = () => instances.live[0].loads.reduce((sum, { applied }) => sum + applied, 0)
    await eventually('a load', () => (instances.checkHealth(), loaded() === sent))
  }
  instances.start()
  await change(0, 1)

  const fired = []
  /** Runs a command, with each fault in turn. The connector is idle unless a fault wakes it, so each step is the command's. */
  function struck([command, ...args], faults) {
    const { child, done } = startCli([command, file, ...args], { env: { ...fabric.env, TMPDIR: scratch() } })
    const waiting = Object.entries(faults)
    let isStriking = false
    const remove = fabric.faults.hook((step) => {
      const [name, [{ text = /^/, ...fields }, strike]] = waiting[0] ?? ['', [{ text: /(?!)/ }]]
      if (isStriking || !text.test(step.text) || Object.entries(fields).some(([key, value]) => step[key] !== value))
        return undefined
      isStriking = true
      waiting.shift()
      fired.push(name)
      return Promise.resolve(strike(() => (child.kill('SIGKILL'), done))).finally(() => (isStriking = false))
    })
    return done.finally(remove)
  }
  return { folder, settings, topic, expected, change, fired, struck }
}
