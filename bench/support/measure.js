import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { text } from 'node:stream/consumers'
import { fileURLToPath } from 'node:url'
import { BIN } from '../../test/support/cli.js'

const PROBE = fileURLToPath(new URL('usage-probe.cjs', import.meta.url))

/** Times a whole Node process, which must end with one of the `accepted` statuses. */
export async function timeNode(args, { env, accepted = [0] } = {}) {
  const startMs = performance.now()
  const child = spawn(process.execPath, ['--require', PROBE, ...args], {
    env: { ...process.env, ...env },
    stdio: ['ignore', 'pipe', 'pipe', 'pipe'],
  })
  const [[code], stdout, stderr, usage] = await Promise.all([once(child, 'exit'), ...child.stdio.slice(1).map(text)])
  const seconds = (performance.now() - startMs) / 1000
  if (!accepted.includes(code)) throw new Error(`${args.join(' ')} ended with ${code}: ${stderr.slice(-2000)}`)
  const { userCPUTime, systemCPUTime, maxRSS } = JSON.parse(usage)
  return { seconds, cpuSeconds: (userCPUTime + systemCPUTime) / 1e6, mib: maxRSS / 1024, stdout, stderr }
}

export const timeCli = (args, options) => timeNode([BIN, ...args], options)

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1]
