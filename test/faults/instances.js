import assert from 'node:assert/strict'
import { createInterface } from 'node:readline'
import { EXIT } from '#src/cli/exit-status.js'
import { startCli } from '../support/cli.js'
import { scratch } from '../support/scratch.js'

/** A killed process leaves its temporary files behind. From Node 22 on, the cache makes each restart cheaper. */
const ENV = { LOG_LEVEL: 'info', TMPDIR: scratch(), NODE_COMPILE_CACHE: scratch() }

/** One `onelake-sync run` process, and what it has logged. */
class Instance {
  lines = []
  /** Set before a signal that should end it. */
  mayEnd = false
  result

  constructor(file, env) {
    const { child, done } = startCli(['run', file], { env: { ...ENV, ...env }, timeoutMs: 3_600_000 })
    this.child = child
    this.done = done.then((result) => (this.result = result))
    createInterface(child.stderr).on('line', (text) => {
      this.lines.push(text.startsWith('{"level"') && text.endsWith('}') ? JSON.parse(text) : { msg: text })
    })
  }

  get loads() {
    return this.lines.filter(({ applied }) => applied !== undefined)
  }

  async stop() {
    const { code, stderr } = await this.end('SIGTERM')
    // On a machine that is known to be busy, a load may outlast the time that a stop allows it.
    if (process.env.FAULT_PATIENCE_MINUTES && /Stopping without waiting/.test(stderr)) return
    assert.ok([EXIT.done, EXIT.deadLetters].includes(code), `An instance stopped with ${code}: ${stderr.slice(-2000)}`)
  }

  async end(signal) {
    this.mayEnd = true
    this.child.kill(signal)
    return this.done
  }
}

/** The processes of one connector. */
export class Instances {
  all = []
  #file
  #env

  constructor(file, env) {
    this.#file = file
    this.#env = env
  }

  get live() {
    return this.all.filter(({ mayEnd }) => !mayEnd)
  }

  get lines() {
    return this.all.flatMap(({ lines }) => lines)
  }

  start() {
    this.all.push(new Instance(this.#file, this.#env))
    return this.all.at(-1)
  }

  kill(some = this.live) {
    return Promise.all(some.map(async (each) => assert.equal((await each.end('SIGKILL')).signal, 'SIGKILL')))
  }

  /** No fault may stop a table or end a process. */
  checkHealth() {
    for (const { lines, mayEnd, result } of this.all) {
      assert.ok(mayEnd || !result, `An instance ended by itself: ${result?.stderr.slice(-2000)}`)
      const failure = lines.find(({ level }) => level === 'error')
      assert.ok(!failure, `An instance logged an error: ${failure?.msg}`)
    }
  }

  /** The end of each live process's log, for a failure's message. */
  describe() {
    const tail = ({ lines }) => lines.slice(-8).map(({ time, msg }) => `  ${time} ${msg}`)
    return this.live.flatMap((each) => [`process ${each.child.pid}:`, ...tail(each)]).join('\n')
  }
}
