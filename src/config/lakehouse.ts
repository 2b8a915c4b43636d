import { z } from 'zod'
import { lakeLocation } from './fabric.js'

export const lakehouse = z.strictObject({ type: z.literal('lakehouse'), ...lakeLocation })

export type LakehouseSettings = z.output<typeof lakehouse>
