import type { Lake } from '../../core/lake.js'
import { StopRecorder } from './stop-recorder.js'
import type { Pipeline } from '../../pipeline/pipeline.js'
import type { Services } from '../../connector/services.js'

/** Notes stopped tables for `status` and, if a port is set, serves metrics. Returns a function that ends both. */
export async function startMonitoring(services: Services, pipeline: Pipeline): Promise<() => Promise<void>> {
  const { connector, context } = services
  const stopServing =
    connector.metrics.port === undefined
      ? undefined
      : await (await import('../../metrics/server.js')).serveMetrics(connector, pipeline, context)
  const openLake = (): Promise<Lake> => services.lake(connector.destination)
  const recorder = new StopRecorder(connector.name, pipeline, openLake, context)
  return async () => {
    await recorder.close()
    await stopServing?.()
  }
}
