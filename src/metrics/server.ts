import { once } from 'node:events'
import { createServer, type ServerResponse } from 'node:http'
import type { AddressInfo } from 'node:net'
import { prometheusContentType } from 'prom-client'
import type { Connector } from '../config/connector.js'
import type { Context } from '../core/context.js'
import { hasSystemCode, messageOf, SyncError } from '../core/errors.js'
import type { Pipeline } from '../pipeline/pipeline.js'
import { collectMetrics } from './collect.js'
import { Watch } from './watch.js'

function reply(response: ServerResponse, status: number, body: string, type = 'text/plain; charset=utf-8'): void {
  response.writeHead(status, { 'content-type': type }).end(body)
}

/** Serves `/metrics`, `/healthz` and `/readyz`, and returns a function that stops doing so. */
export async function serveMetrics(
  connector: Connector,
  pipeline: Pipeline,
  context: Context,
): Promise<() => Promise<void>> {
  const watch = new Watch(connector, pipeline, context)
  const scrape = collectMetrics(connector, watch, pipeline.budget, context)

  async function answer(path: string | undefined, response: ServerResponse): Promise<void> {
    if (path === '/metrics') return reply(response, 200, await scrape(), prometheusContentType)
    // A restart cures no outage elsewhere, so an answer is all that liveness asks for.
    if (path === '/healthz') return reply(response, 200, 'ok\n')
    if (path !== '/readyz') return reply(response, 404, 'Try /metrics, /healthz or /readyz.\n')
    const obstacles = watch.obstacles()
    reply(response, obstacles.length ? 503 : 200, `${obstacles.join('\n') || 'ok'}\n`)
  }

  const server = createServer(({ url }, response) =>
    answer(url?.split('?')[0], response).catch((error: unknown) => {
      context.log.warn({}, `Metrics could not be collected: ${messageOf(error)}`)
      reply(response, 500, 'See the log.\n')
    }),
  )
  const { host, port } = connector.metrics
  await once(server.listen(port, host), 'listening').catch((error: unknown) => {
    const why = hasSystemCode(error, 'EADDRINUSE')
      ? 'it is in use. Give each instance on one machine its own metrics.port'
      : `${messageOf(error)}. Check metrics.host and metrics.port`
    throw new SyncError('FAILED', `Cannot serve metrics on port ${port} of ${host}: ${why}.`, { cause: error })
  })
  const bound = (server.address() as AddressInfo).port
  context.log.info({ host, port: bound }, `Serving /metrics, /healthz and /readyz on port ${bound} of ${host}`)
  return async () => {
    server.close().closeAllConnections()
    await once(server, 'close')
  }
}
