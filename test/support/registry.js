import { once } from 'node:events'
import { createServer } from 'node:http'

const CONFLUENT =
  /^(?:\/apis\/ccompat\/v7)?\/(?:schemas\/(?:ids|guids)\/([\w-]+)(\/versions)?|subjects\/([^/]+)\/versions\/(\d+))$/
const APICURIO =
  /^\/apis\/registry\/v([23])\/(?:ids\/(globalId|contentId)s\/(\d+)|groups\/([^/]+)\/artifacts\/([^/]+)\/versions\/([^/]+))(\/content|\/references)?$/

const entryOf = (found) => found && (found.schema ? found : { schema: found })
const textOf = ({ schema, schemaType }) => (typeof schema === 'string' && schemaType ? schema : JSON.stringify(schema))

/** As Confluent's does: the default context if the subject has the id there, then the others, then the default. */
function byId(schemas, id, subject) {
  const inDefault = entryOf(schemas[id])
  if (!subject || inDefault?.subject === subject) return inDefault
  const others = Object.entries(schemas).filter(([key, found]) => key === `${found.subject?.replace(subject, '')}${id}`)
  return others[0]?.[1] ?? inDefault
}

function confluentReply(schemas, { pathname, searchParams }) {
  const [, id, versions, subject, version] = CONFLUENT.exec(pathname) ?? []
  if (!id && !subject) return undefined
  const name = subject && decodeURIComponent(subject)
  const found = id ? byId(schemas, id, searchParams.get('subject')) : entryOf(schemas[`${name}/${version}`])
  if (found && versions) return [200, found.subject ? [{ subject: found.subject, version: 1 }] : []]
  if (found) return [200, { ...found, schema: textOf(found) }]
  const hasSubject = Object.keys(schemas).some((key) => key.startsWith(`${name}/`))
  return [404, { error_code: id ? 40403 : hasSubject ? 40402 : 40401, message: 'Not found' }]
}

function apicurioReply(schemas, { pathname }) {
  const [, api, kind, id, group, artifact, version, part] = APICURIO.exec(pathname) ?? []
  if (!api || (part === '/content' && (api === '2' || id))) return undefined
  const found = entryOf(schemas[id ? `${kind}/${id}` : `${group}/${artifact}/${version}`])
  if (!found) return [404, { error_code: 404, name: 'ArtifactNotFoundException' }]
  if (part === '/references') return [200, found.references ?? []]
  // Version 3 gives a version's metadata where version 2 gave its content.
  return [200, api === '3' && !id && !part ? { artifactId: artifact, version } : textOf(found)]
}

/**
 * A stand-in for Confluent's schema registry and Apicurio's. `schemas` maps a name to an Avro schema, or to a whole
 * reply that has `schema`. Confluent's names are an id, `:.context:id`, a GUID or `subject/version`, and Apicurio's are
 * `globalId/id`, `contentId/id` or `group/artifact/version`. Requests must have the `headers` and the `authorization`.
 * While `state.status` is set, every request is answered with it.
 */
export async function startRegistry(schemas, { authorization, headers } = {}) {
  const state = { status: undefined, requests: [], refused: 0 }
  const needed = Object.entries({ ...headers, ...(authorization && { authorization }) })
  const server = createServer((request, response) => {
    const url = new URL(request.url, 'http://registry')
    const reply = (status, body) =>
      response
        .writeHead(status, { 'content-type': 'application/vnd.schemaregistry.v1+json' })
        .end(typeof body === 'string' ? body : JSON.stringify(body))
    state.requests.push(url.pathname)
    const refusal = state.status ?? (needed.some(([name, value]) => request.headers[name] !== value) && 401)
    if (refusal) {
      state.refused++
      return reply(refusal, { error_code: refusal, message: 'Refused' })
    }
    const notFound = [404, { error_code: 404, name: 'NotFoundException', message: 'HTTP 404 Not Found' }]
    reply(...(confluentReply(schemas, url) ?? apicurioReply(schemas, url) ?? notFound))
  })
  await once(server.listen(0, '127.0.0.1').unref(), 'listening')
  server.on('connection', (socket) => socket.unref())
  return { url: `http://127.0.0.1:${server.address().port}`, state, close: () => server.close().closeAllConnections() }
}
