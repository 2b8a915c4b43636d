import { DAY_MS } from '../core/clock.js'
import type { Snapshot } from './snapshot.js'

const UNIT_MS: Record<string, number> = { second: 1000, minute: 60_000, hour: 3_600_000, day: DAY_MS, week: 7 * DAY_MS }

/** A setting that is not understood keeps everything. */
function intervalMs({ metadata }: Snapshot, property: string, defaultMs: number): number {
  const setting = metadata.configuration?.[property]
  if (setting === undefined) return defaultMs
  const [, count, unit] =
    /^(?:interval )?(\d+) (second|minute|hour|day|week)s?$/.exec(setting.trim().toLowerCase()) ?? []
  return unit ? Number(count) * UNIT_MS[unit]! : Infinity
}

/** How long a removed file stays, for readers of earlier versions. */
export const fileRetentionMs = (snapshot: Snapshot): number =>
  intervalMs(snapshot, 'delta.deletedFileRetentionDuration', 7 * DAY_MS)

export function logRetentionMs(snapshot: Snapshot): number {
  const isKept = snapshot.metadata.configuration?.['delta.enableExpiredLogCleanup'] === 'false'
  return isKept ? Infinity : intervalMs(snapshot, 'delta.logRetentionDuration', 30 * DAY_MS)
}
