import type { WarehouseSettings } from '../config/destinations.js'
import type { LakeLocation } from '../config/fabric.js'
import type { Lake } from '../core/lake.js'
import { FabricWarehouse } from '../destinations/warehouse/fabric-warehouse.js'
import type { Warehouse } from '../destinations/warehouse/warehouse.js'
import { OneLake } from '../lake/one-lake.js'
import type { Access } from './access.js'

export async function openOneLake(access: Access, { workspace, lakehouse }: LakeLocation): Promise<Lake> {
  return new OneLake(await access.fabric(), workspace!, lakehouse!)
}

export async function openFabricWarehouse(access: Access, settings: WarehouseSettings): Promise<Warehouse> {
  return new FabricWarehouse(await access.fabric(), settings)
}
