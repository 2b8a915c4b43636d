import { z } from 'zod'
import { path, text } from './values.js'

/** Who the connector is to Azure and Fabric, and where their endpoints are. Top-level keys of the connector file. */
export const azureOptions = {}

/** Where a lakehouse's files are: in a folder, or on OneLake. */
export const lakeLocation = {
  path: path.optional().describe('A folder, in place of the Fabric names'),
  workspace: text.optional(),
  lakehouse: text.optional(),
}

export type LakeLocation = z.output<z.ZodObject<typeof lakeLocation>>
