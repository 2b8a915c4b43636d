import type { Destination } from '../core/destination.js'
import type { Pipeline } from '../pipeline/pipeline.js'
import type { Services } from './services.js'

export async function watchResets(
  _services: Services,
  _destination: Destination,
  _pipeline: Pipeline,
): Promise<() => Promise<void>> {
  return async () => {}
}
