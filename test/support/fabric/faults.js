import { setTimeout as sleep } from 'node:timers/promises'

/** What can go wrong, for all of the stand-in's services. */
export class Faults {
  /** `active`, `paused` or `throttled`. */
  capacity = 'active'
  /** Added to each SQL statement. */
  latencyMs = 0
  /** A firewall lets logins reach the gateway, but not the host that it redirects them to. */
  blocksRedirects = false
  /** Whether the tenant has the preview of ALTER COLUMN. */
  altersColumns = true
  /** Each UPDATE's count is followed by one of 0. */
  splitsCounts = false
  /** Every step that began, as `{ service, kind, text }`. */
  steps = []
  #hooks = new Set()

  /**
   * `hook` is awaited before and after each step, with `{ service, when, kind, text }`. `service` is `sql`, `onelake`,
   * `rest`, `token` or `vault`, and `when` is `before` or `after`. `kind` is a statement's (`begin`, `commit`, `copy`,
   * `create table`, `update`, …) or a request's (`GET`, `PUT`, `append`, `flush`, `rename`, …). It may return `drop` to
   * cut the connection, `{ number, message }` to fail a statement (with `lasts`, all later ones of that connection too), or `{ status, code, message, headers }` to fail a
   * request. Returns a function that removes it.
   */
  hook(hook) {
    this.#hooks.add(hook)
    return () => this.#hooks.delete(hook)
  }

  /**
   * Gives `outcome`, or what it returns, to the next step that has the fields of `match` (`when` is `before` unless
   * given, and `text` is a pattern). The result's `fired` says whether there has been one.
   */
  once({ text = /^/, ...match }, outcome) {
    const fault = { fired: false }
    const fields = Object.entries({ when: 'before', ...match })
    const remove = this.hook((step) => {
      if (!text.test(step.text) || fields.some(([field, value]) => step[field] !== value)) return undefined
      remove()
      fault.fired = true
      return typeof outcome === 'function' ? outcome(step) : outcome
    })
    return fault
  }

  async around(step, work) {
    this.steps.push(step)
    await this.#run({ ...step, when: 'before' })
    if (step.service === 'sql' && this.latencyMs) await sleep(this.latencyMs)
    const result = await work()
    await this.#run({ ...step, when: 'after' })
    return result
  }

  async #run(step) {
    for (const hook of this.#hooks) {
      const outcome = await hook(step)
      if (outcome === 'drop' || outcome?.number || outcome?.status) throw outcome
    }
  }
}
