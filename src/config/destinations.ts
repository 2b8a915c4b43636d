import { z } from 'zod'
import { lakeLocation, pathOrFabricNames } from './fabric.js'
import { lakehouse } from './lakehouse.js'
import { flag, text } from './values.js'

const warehouse = z.strictObject({
  type: z.literal('warehouse'),
  ...lakeLocation,
  warehouse: text.optional().describe('Name or GUID'),
  lakehouseWorkspace: text.optional().describe("The staging lakehouse's workspace, if it is not the warehouse's"),
  copyAs: z.enum(['caller', 'workspace-identity']).default('caller').describe('Who reads the files in COPY INTO'),
  exemptFromRowSecurity: z
    .array(text)
    .default([])
    .describe('Tables, as schema.table, whose row-level security shows this identity every row'),
  archive: flag.default(false).describe('Keep the staged Parquet files'),
})

export const destination = z.discriminatedUnion('type', [
  warehouse.superRefine(pathOrFabricNames(['workspace', 'warehouse', 'lakehouse'], ['lakehouseWorkspace'])),
  lakehouse,
])

/** A warehouse that is only read needs no staging lakehouse. */
export const externalSource = z.discriminatedUnion('type', [
  warehouse.superRefine(pathOrFabricNames(['workspace', 'warehouse'], ['lakehouse', 'lakehouseWorkspace'])),
  lakehouse,
])

export type DestinationSettings = z.output<typeof destination>
export type WarehouseSettings = z.output<typeof warehouse>
