import { z } from 'zod'
import { duration, size } from './values.js'

const read = z.strictObject({
  lookback: duration.prefault('1h').describe('How far behind its mark is_new still finds a row that commits late'),
  memory: size
    .refine((bytes) => bytes >= 128 * 2 ** 20, 'expected at least 128MiB')
    .prefault('512MiB')
    .describe('What one query may hold in memory before it spills to disk'),
})

/** Top-level keys of the connector file for reading back. */
export const readingOptions = { read: read.prefault({}) }
