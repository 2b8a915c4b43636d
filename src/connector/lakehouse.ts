import type { LakehouseSettings } from '../config/lakehouse.js'
import type { Destination } from '../core/destination.js'
import { onceItWorks } from '../core/once.js'
import { endpointRefresh } from '../destinations/lakehouse/endpoint-refresh.js'
import { LakehouseDestination } from '../destinations/lakehouse/lakehouse-destination.js'
import { Notebook } from '../destinations/lakehouse/notebook.js'
import type { Access } from './access.js'

type LakehouseItem = { properties?: { defaultSchema?: string } }

async function hasSchemas(
  access: Access,
  { schemas, path, workspace, lakehouse }: LakehouseSettings,
): Promise<boolean> {
  if (schemas !== undefined || path) return schemas ?? true
  const fabric = await access.fabric()
  const { properties } = await fabric.describeItem<LakehouseItem>(workspace!, 'Lakehouse', lakehouse!)
  return Boolean(properties?.defaultSchema)
}

export async function openLakehouse(access: Access, settings: LakehouseSettings): Promise<Destination> {
  const { context } = access
  const { cache, deletionVectors, lakehouse, notebook, path, workspace } = settings
  return new LakehouseDestination(
    await access.lake(settings),
    {
      hasSchemas: onceItWorks(() => hasSchemas(access, settings)),
      deletionVectors,
      cacheBytes: cache,
      endpointRefresh: path ? undefined : endpointRefresh(await access.fabric(), workspace!, lakehouse!, context),
      notebook: notebook && new Notebook(await access.fabric(), { workspace: workspace!, ...notebook }, context),
    },
    context,
  )
}
