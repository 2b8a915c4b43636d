import { once } from 'node:events'
import { createServer } from 'node:http'

/**
 * A stand-in for a Confluent schema registry. `schemas` maps an id, a GUID or `subject/version` to an Avro schema, or to
 * a whole reply that has `schema`. While `state.status` is set, every request is answered with it.
 */
export async function startRegistry(schemas, { authorization } = {}) {
  const state = { status: undefined, requests: [], refused: 0 }
  const server = createServer((request, response) => {
    const { pathname } = new URL(request.url, 'http://registry')
    const reply = (status, body) =>
      response.writeHead(status, { 'content-type': 'application/vnd.schemaregistry.v1+json' }).end(JSON.stringify(body))
    state.requests.push(pathname)
    const refusal = state.status ?? (authorization && request.headers.authorization !== authorization && 401)
    if (refusal) {
      state.refused++
      return reply(refusal, { error_code: refusal, message: 'Refused' })
    }
    const [, id, subject, version] =
      /^\/schemas\/(?:ids|guids)\/([\w-]+)$|^\/subjects\/([^/]+)\/versions\/(\d+)$/.exec(pathname) ?? []
    if (!id && !subject) return reply(404, { error_code: 404, message: 'HTTP 404 Not Found' })
    const found = schemas[id ?? `${decodeURIComponent(subject)}/${version}`]
    if (!found) return reply(404, { error_code: id ? 40403 : 40401, message: 'Not found' })
    const { schema, ...rest } = found.schema ? found : { schema: found }
    reply(200, { ...rest, schema: typeof schema === 'string' && rest.schemaType ? schema : JSON.stringify(schema) })
  })
  await once(server.listen(0, '127.0.0.1').unref(), 'listening')
  server.on('connection', (socket) => socket.unref())
  return { url: `http://127.0.0.1:${server.address().port}`, state, close: () => server.close().closeAllConnections() }
}
