// A stand-in for the one request of Kafka Connect's REST API that we make.
import { once } from 'node:events'
import { createServer } from 'node:http'

/** `configs` are connectors' settings, each with its `name`. Returns what stands under `database.connect`. */
export async function startConnect(t, configs, { state = 'RUNNING', username, password } = {}) {
  const server = createServer(({ method, url, headers }, response) => {
    const reply = (status, body) =>
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body))
    const { pathname, searchParams } = new URL(url, 'http://127.0.0.1')
    if (username && headers.authorization !== `Basic ${btoa(`${username}:${password}`)}`) return reply(401, {})
    if (method !== 'GET' || pathname !== '/connectors') return reply(404, { error_code: 404 })
    if (!searchParams.has('expand'))
      return reply(
        200,
        configs.map(({ name }) => name),
      )
    const expanded = configs.map((config) => {
      const all = {
        info: { name: config.name, config, type: 'source' },
        status: { connector: { state: 'RUNNING' }, tasks: [{ id: 0, state }] },
      }
      return [config.name, Object.fromEntries(searchParams.getAll('expand').map((part) => [part, all[part]]))]
    })
    return reply(200, Object.fromEntries(expanded))
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.after(() => server.close().closeAllConnections())
  return { url: `http://127.0.0.1:${server.address().port}`, username, password }
}
