import type { Context } from '../../core/context.js'
import { messageOf } from '../../core/errors.js'
import { retry } from '../../core/retry.js'
import type { Fabric } from '../../fabric/fabric.js'

const PATIENCE_MS = 30_000

/** Asks a lakehouse's SQL endpoint to read its tables' schemas again, which it would otherwise do in its own time. */
export class EndpointRefresh {
  readonly #fabric: Fabric
  readonly #names: { workspace: string; lakehouse: string }
  readonly #context: Context
  #isQueued = false
  #requests = Promise.resolve()

  constructor(fabric: Fabric, names: { workspace: string; lakehouse: string }, context: Context) {
    this.#fabric = fabric
    this.#names = names
    this.#context = context
  }

  /** No load waits for it. One request serves all tables that changed while the one before was under way. */
  request(): void {
    if (this.#isQueued) return
    this.#isQueued = true
    this.#requests = this.#requests.then(async () => {
      this.#isQueued = false
      await retry({ ...this.#context, patienceMs: PATIENCE_MS }, () => this.#send()).catch((error: unknown) => {
        const effect = `The SQL endpoint of ${this.#names.lakehouse} was not refreshed, so it may show new columns late.`
        this.#context.log.warn({}, `${effect} ${messageOf(error)}`)
      })
    })
  }

  settled(): Promise<void> {
    return this.#requests
  }

  async #send(): Promise<void> {
    const { workspaceId, itemId } = await this.#fabric.findItem(
      this.#names.workspace,
      'Lakehouse',
      this.#names.lakehouse,
    )
    const { properties } = await this.#fabric.get<{ properties?: { sqlEndpointProperties?: { id?: string } | null } }>(
      `workspaces/${workspaceId}/lakehouses/${itemId}`,
    )
    const id = properties?.sqlEndpointProperties?.id
    // An endpoint that is still being made reads every table when it starts.
    if (id)
      await this.#fabric.rest(`workspaces/${workspaceId}/sqlEndpoints/${id}/refreshMetadata`, {
        method: 'POST',
        body: {},
      })
  }
}
