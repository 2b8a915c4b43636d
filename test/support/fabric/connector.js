import { systemClock } from '#src/core/clock.js'
import { changeLogIn, runOnce, servicesIn } from '../in-process.js'
import { scratch } from '../scratch.js'
import { startFabric } from './index.js'

/** Real time, but a wait before a retry is cut short. Longer ones, such as for a tick, are left alone. */
export const hurriedClock = {
  ...systemClock,
  sleep: (ms, signal) => systemClock.sleep(ms <= 30_000 ? 5 : ms, signal),
}

/**
 * A connector from a change log into a new stand-in, which ends with the test `t`. `load` appends records and runs it
 * once, and returns the error that stopped its table, if one did.
 */
export async function connectorOnFabric(t, options) {
  const [fabric, folder] = [await startFabric(options), scratch()]
  t.after(() => fabric.close())
  const { source, add } = changeLogIn(folder)
  const settings = { ...fabric.settings, name: 'shop', source, batch: { every: '1d' } }
  return {
    fabric,
    folder,
    settings,
    add,
    services: (changes, context) => servicesIn(folder, { ...settings, ...changes }, context),
    async load(records, changes, context) {
      add(records)
      const { stopped } = await runOnce(folder, { ...settings, ...changes }, { clock: hurriedClock, ...context })
      return [...stopped.values()][0]
    },
  }
}
