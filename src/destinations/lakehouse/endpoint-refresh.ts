import type { Context } from '../../core/context.js'
import { messageOf } from '../../core/errors.js'
import { coalesce, type Coalescer } from '../../core/once.js'
import { retry } from '../../core/retry.js'
import { Fabric } from '../../fabric/fabric.js'

const PATIENCE_MS = 30_000

type LakehouseItem = { properties?: { sqlEndpointProperties?: { id?: string } | null } }

/** Asks a lakehouse's SQL endpoint to read its tables' schemas again, which it would otherwise do in its own time. */
export function endpointRefresh(fabric: Fabric, workspace: string, lakehouse: string, context: Context): Coalescer {
  async function send(): Promise<void> {
    const { properties } = await fabric.describeItem<LakehouseItem>(workspace, 'Lakehouse', lakehouse)
    const id = properties?.sqlEndpointProperties?.id
    // An endpoint that is still being made reads every table when it starts.
    if (!id) return
    const path = `workspaces/${await fabric.findWorkspace(workspace)}/sqlEndpoints/${id}/refreshMetadata`
    await fabric.rest(path, { method: 'POST', body: {} })
  }

  const effect = `The SQL endpoint of ${lakehouse} was not refreshed, so it may show new columns late.`
  const warn = (error: unknown): void => context.log.warn({}, `${effect} ${messageOf(error)}`)
  return coalesce(() => retry({ ...context, patienceMs: PATIENCE_MS }, send).catch(warn))
}
