import { z } from 'zod'
import { lakeLocation } from './fabric.js'
import { lakehouse } from './lakehouse.js'
import { flag } from './values.js'

const warehouse = z.strictObject({
  type: z.literal('warehouse'),
  ...lakeLocation,
  archive: flag.default(false).describe('Keep the staged Parquet files'),
})

export const destination = z.discriminatedUnion('type', [warehouse, lakehouse])

export type DestinationSettings = z.output<typeof destination>
export type WarehouseSettings = z.output<typeof warehouse>
