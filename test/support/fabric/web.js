import { once } from 'node:events'
import { createServer } from 'node:https'
import { buffer } from 'node:stream/consumers'
import { SERVER_TLS } from './tls.js'

/** Thrown by a handler, it becomes the reply, in the form that its service gives errors. */
export class Refusal extends Error {
  constructor(status, code, message = code, headers = {}) {
    super(message)
    Object.assign(this, { status, code, headers })
  }
}

function errorReply(service, { status = 500, code = 'InternalError', message = code, headers }) {
  if (service === 'token') return { status, headers, json: { error: code, error_description: message } }
  if (service === 'rest') return { status, headers, json: { errorCode: code, message, requestId: '0' } }
  return { status, headers: { 'x-ms-error-code': code, ...headers }, json: { error: { code, message } } }
}

/**
 * Serves HTTPS on loopback. `handle` takes `{ method, url, headers, body }` and returns `{ status, headers, json | body }`.
 * `serviceOf` names the service that a request is for, and the hooks of `faults` run round it.
 */
export async function serve(faults, serviceOf, handle) {
  const server = createServer(SERVER_TLS, async (incoming, response) => {
    const { method, headers } = incoming
    const url = new URL(`https://${headers.host}${incoming.url}`)
    const service = serviceOf(url)
    const kind = headers['x-ms-rename-source'] ? 'rename' : (url.searchParams.get('action') ?? method)
    const step = {
      service,
      kind,
      text: decodeURIComponent(url.pathname + url.search),
      clientPort: incoming.socket.remotePort,
    }
    const reply = await buffer(incoming)
      .then((body) => faults.around(step, () => handle({ method, url, headers, body }, service)))
      .catch((error) => (error === 'drop' ? undefined : errorReply(service, error)))
    if (!reply) return response.destroy()
    const body = reply.json === undefined ? (reply.body ?? '') : JSON.stringify(reply.json)
    response.writeHead(reply.status ?? 200, {
      'content-type': reply.json === undefined ? 'application/octet-stream' : 'application/json',
      'content-length': Buffer.byteLength(body),
      ...reply.headers,
    })
    response.end(body)
  })
  server.keepAliveTimeout = 600_000
  server.on('connection', (socket) => socket.unref())
  await once(server.listen(0, '127.0.0.1').unref(), 'listening')
  return {
    origin: `https://127.0.0.1:${server.address().port}`,
    close() {
      server.close().closeAllConnections()
    },
  }
}
