import { once } from 'node:events'
import { createServer } from 'node:http'
import { text } from 'node:stream/consumers'

/**
 * A loopback server for the length of test `t`. `answer(request)` gives a body, or `{ status, headers, body }` with
 * `cutAt` or `stallAt` to break off after that many bytes. `requests` holds what it was asked.
 */
export async function startVendor(t, answer) {
  const requests = []
  const server = createServer(async (incoming, response) => {
    const url = new URL(incoming.url, 'http://127.0.0.1')
    const request = {
      path: url.pathname,
      query: Object.fromEntries(url.searchParams),
      headers: incoming.headers,
      body: await text(incoming),
    }
    requests.push(request)
    const given = answer(request)
    const { status = 200, headers, body = '', cutAt, stallAt } = typeof given === 'string' ? { body: given } : given
    response.writeHead(status, { 'content-length': Buffer.byteLength(body), ...headers })
    if (cutAt === undefined && stallAt === undefined) response.end(body)
    else response.write(body.slice(0, cutAt ?? stallAt), () => cutAt !== undefined && response.destroy())
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.after(() => server.close().closeAllConnections())
  return { url: `http://127.0.0.1:${server.address().port}`, requests }
}
