import type { FeedSourceSettings } from '../config/feed.js'
import type { Check } from '../core/checks.js'
import type { Lake } from '../core/lake.js'
import type { Source } from '../core/source.js'
import type { Access } from './access.js'

export async function openFeedSource(
  _access: Access,
  _settings: FeedSourceSettings,
  _destinationLake: Lake,
): Promise<Source> {
  throw new Error('not built')
}

export async function feedChecks(_access: Access, _settings: FeedSourceSettings): Promise<Check[]> {
  return []
}
