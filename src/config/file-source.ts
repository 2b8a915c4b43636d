import { basename } from 'node:path'
import { z } from 'zod'
import { schemaRegistry } from './kafka.js'
import { path } from './values.js'

export const fileSource = z
  .strictObject({
    type: z.literal('file'),
    path,
    format: z.enum(['lines', 'kcat']).default('lines'),
    schemaRegistry: schemaRegistry.optional(),
    schemas: path.optional().describe("A folder that holds the registry's schemas, for use without it"),
  })
  .refine(({ schemaRegistry, schemas }) => !(schemaRegistry && schemas), 'expected schemaRegistry or schemas, not both')

export type FileSourceSettings = z.output<typeof fileSource>

/** The base name, less its extension. A file named after a topic, such as `shop.public.orders`, has none. */
export const topicOfFile = (file: string): string =>
  basename(file).replace(/\.(jsonl?|ndjson|txt|log|dat|out|\d+)$/i, '')
