import type { WarehouseSettings } from '../config/destinations.js'
import type { LakeLocation } from '../config/fabric.js'
import type { Lake } from '../core/lake.js'
import type { Warehouse } from '../destinations/warehouse/warehouse.js'
import type { Access } from './access.js'

export async function openOneLake(_access: Access, _location: LakeLocation): Promise<Lake> {
  throw new Error('not built')
}

export async function openFabricWarehouse(
  _access: Access,
  _settings: WarehouseSettings,
): Promise<{ warehouse: Warehouse; lake: Lake }> {
  throw new Error('not built')
}
