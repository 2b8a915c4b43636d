import type { LakehouseSettings } from '../config/lakehouse.js'
import type { Destination } from '../core/destination.js'
import type { Access } from './access.js'

export async function openLakehouse(_access: Access, _settings: LakehouseSettings): Promise<Destination> {
  throw new Error('not built')
}
