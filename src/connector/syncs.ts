import type { Destination } from '../core/destination.js'
import type { Source } from '../core/source.js'
import type { Services } from './services.js'

export async function openSyncs(_services: Services, _destination: Destination): Promise<Source | undefined> {
  return undefined
}
