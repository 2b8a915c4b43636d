import { spawn } from 'node:child_process'
import { readFileSync, writeFileSync } from 'node:fs'
import { basename, join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import './fresh-build.js'

const root = new URL('../../', import.meta.url)
export const BIN = fileURLToPath(
  new URL(JSON.parse(readFileSync(new URL('package.json', root))).bin['onelake-sync'], root),
)

const running = new Set()
process.on('exit', () => running.forEach((child) => child.kill('SIGKILL')))

/** Starts the built command. `output` grows as it runs, and `done` gives `{ code, signal, stdout, stderr }`. */
export function startCli(args, { env, cwd, timeoutMs = 120_000 } = {}) {
  const child = spawn(process.execPath, [BIN, ...args], {
    cwd,
    env: { ...process.env, ...env },
    timeout: timeoutMs,
    killSignal: 'SIGKILL',
  })
  running.add(child)
  const output = { stdout: '', stderr: '' }
  for (const stream of ['stdout', 'stderr'])
    child[stream].setEncoding('utf8').on('data', (text) => (output[stream] += text))
  const done = new Promise((resolve, reject) =>
    child.on('error', reject).on('close', (code, signal) => {
      running.delete(child)
      resolve({ code, signal, ...output })
    }),
  )
  return { child, output, done }
}

export const cli = (...args) => startCli(args).done

export const jsonLines = (text) =>
  text
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line))

/** Settings that load into `folder`/data unless they say otherwise, under a name that no other test has. */
export function connectorIn(folder, settings) {
  return {
    name: `test-${basename(folder).slice(-6)}`,
    destination: { type: 'warehouse', path: join(folder, 'data') },
    ...settings,
  }
}

export function writeConnector(folder, settings) {
  const file = join(folder, 'connector.yaml')
  writeFileSync(file, JSON.stringify(connectorIn(folder, settings), null, 2))
  return file
}

/** Polls until `probe` gives something truthy, and returns that. */
export async function eventually(what, probe, timeoutMs = 60_000) {
  for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; await sleep(50)) {
    const result = await probe()
    if (result) return result
  }
  throw new Error(`Timed out waiting for ${what}`)
}
