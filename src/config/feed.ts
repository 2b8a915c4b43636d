import { z } from 'zod'

export const feedSource = z.strictObject({ type: z.literal('feed') })

export type FeedSourceSettings = z.output<typeof feedSource>

/** What `tables` and `tableDefaults` also take for a feed. */
export const feedTableOptions = {}
