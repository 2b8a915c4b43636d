import pLimit from 'p-limit'
import type { NotebookSettings } from '../../config/lakehouse.js'
import type { Check } from '../../core/checks.js'
import { type Context, withPatience } from '../../core/context.js'
import { SyncError } from '../../core/errors.js'
import { retryAfterMs } from '../../core/http.js'
import { retry } from '../../core/retry.js'
import type { HttpReply } from '../../fabric/errors.js'
import type { Fabric } from '../../fabric/fabric.js'

interface Job {
  status: string
  failureReason?: { errorCode?: string; message?: string } | null
}

const POLL_MS = 10_000
/** Any other status, known or not, is waited on until the deadline. */
const FINAL = ['Completed', 'Failed', 'Cancelled', 'Deduped']

/** A Fabric notebook, run through the job API. */
export class Notebook {
  readonly #fabric: Fabric
  readonly #settings: NotebookSettings & { workspace: string }
  readonly #context: Context
  /** Fabric may skip a run while another of the same notebook is active. */
  readonly #oneAtATime = pLimit(1)

  constructor(fabric: Fabric, settings: NotebookSettings & { workspace: string }, context: Context) {
    this.#fabric = fabric
    this.#settings = settings
    this.#context = context
  }

  get check(): Check {
    const { name, workspace } = this.#settings
    const run = async (): Promise<string> => {
      await this.#fabric.findItem(workspace, 'Notebook', name)
      return 'exists; it was not run'
    }
    return { name: `Notebook ${name}`, run }
  }

  follows(table: string): boolean {
    return this.#settings.tables?.some((name) => name === table || `dbo.${name}` === table) ?? true
  }

  /** Returns only if a run completed. */
  run(table: string, version: number): Promise<void> {
    return this.#oneAtATime(async () => {
      const { clock, log, signal } = this.#context
      const { name, timeout } = this.#settings
      const deadlineMs = clock.nowMs() + timeout
      const attempt = <T>(step: () => Promise<T>): Promise<T> =>
        retry(withPatience(this.#context, deadlineMs - clock.nowMs()), step, table)
      const failed = (what: string): SyncError =>
        new SyncError(
          'FAILED',
          `Notebook ${name} ${what} after version ${version} of ${table}. The rows are loaded. See the run in Fabric's Monitor; a restart runs the notebook again.`,
        )
      for (;;) {
        signal.throwIfAborted()
        const started = await attempt(() => this.#start(table, version))
        const location = started.headers.get('location')
        if (!location) throw failed('was given no job by Fabric')
        let job: Job = { status: 'NotStarted' }
        for (let waitMs = retryAfterMs(started) ?? POLL_MS; !FINAL.includes(job.status); waitMs = POLL_MS) {
          if (clock.nowMs() >= deadlineMs) {
            await this.#fabric.rest(`${location.split('?')[0]}/cancel`, { method: 'POST' }).catch(() => {})
            throw failed(`did not end within its timeout (it was ${job.status})`)
          }
          await clock.sleep(Math.min(waitMs, deadlineMs - clock.nowMs()), signal)
          job = await attempt(() => this.#fabric.get<Job>(location))
        }
        if (job.status === 'Completed') return log.info({ table, version }, `Notebook ${name} completed for ${table}`)
        // Its message may quote a row.
        log.debug({ table }, job.failureReason?.message ?? job.status)
        const code = job.failureReason?.errorCode
        if (job.status !== 'Deduped' || clock.nowMs() >= deadlineMs)
          throw failed(`ended as ${job.status}${code ? ` (${code})` : ''}`)
      }
    })
  }

  async #start(table: string, version: number): Promise<HttpReply> {
    const { name, workspace } = this.#settings
    const { workspaceId, itemId } = await this.#fabric.findItem(workspace, 'Notebook', name)
    const parameters = { table: { value: table, type: 'string' }, version: { value: String(version), type: 'string' } }
    const path = `workspaces/${workspaceId}/items/${itemId}/jobs/instances?jobType=RunNotebook`
    return this.#fabric.rest(path, { method: 'POST', body: { executionData: { parameters } } })
  }
}
