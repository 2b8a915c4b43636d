import type { Pipeline } from '../pipeline/pipeline.js'
import type { Services } from './services.js'

export async function startMonitoring(_services: Services, _pipeline: Pipeline): Promise<() => Promise<void>> {
  return async () => {}
}
