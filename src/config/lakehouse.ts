import { z } from 'zod'
import { lakeLocation, pathOrFabricNames } from './fabric.js'
import { flag, interval, size, text } from './values.js'

const notebook = z.strictObject({
  name: text.describe('Name or GUID'),
  workspace: text.optional().describe("If it is not the lakehouse's"),
  tables: z.array(text).optional().describe('The tables, as schema.table, whose loads it follows; by default all'),
  timeout: interval.prefault('1h').describe('How long a run may take, its time in the queue included'),
})

export const lakehouse = z
  .strictObject({
    type: z.literal('lakehouse'),
    ...lakeLocation,
    schemas: flag
      .optional()
      .describe('Whether tables are at Tables/schema/table. Fabric is asked; in a folder they are'),
    deletionVectors: flag
      .default(true)
      .describe(
        'Whether replaced rows are marked. If false their files are rewritten at once, and every engine can read the tables',
      ),
    cache: size
      .prefault('2GiB')
      .describe("Local disk for copies of keyed tables' files, so that loads do not read them from OneLake again"),
    notebook: notebook.optional().describe('Runs after each load'),
  })
  .superRefine(pathOrFabricNames(['workspace', 'lakehouse'], ['notebook']))

export type LakehouseSettings = z.output<typeof lakehouse>
export type NotebookSettings = z.output<typeof notebook>
