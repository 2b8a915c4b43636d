// A stand-in for Cognite Data Fusion's data modelling API and its identity provider, strict where the API's types are.
import { once } from 'node:events'
import { createServer } from 'node:http'
import { text } from 'node:stream/consumers'
import { isInteger, isLosslessNumber, parse } from 'lossless-json'
import { z } from 'zod'

const PROJECT = '/api/v1/projects/plant/models/'
export const CLIENT_SECRET = 'cognite-client-secret'

const space = z.string().regex(/^[a-zA-Z][a-zA-Z0-9_-]{0,41}[a-zA-Z0-9]?$/)
const externalId = z.string().regex(/^[^\0]{1,256}$/)
const node = z.strictObject({ space, externalId })
const versioned = z.strictObject({ space, externalId, version: z.string() })
const number = z.custom(isLosslessNumber)
const whole = (bits) =>
  number.refine(({ value }) => isInteger(value) && BigInt.asIntN(bits, BigInt(value)) === BigInt(value))
const VALUES = {
  text: z.string(),
  boolean: z.boolean(),
  int32: whole(32),
  int64: whole(64),
  float64: number,
  timestamp: z.string().regex(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,3})?(Z|[+-]\d\d:\d\d)?$/),
  date: z.iso.date(),
  json: z.record(z.string(), z.unknown()),
  direct: node,
}
const sources = z
  .array(
    z.strictObject({
      source: versioned.extend({ type: z.literal('view') }),
      properties: z.record(z.string(), z.any()),
    }),
  )
  .optional()
const flag = z.boolean().optional()
const APPLY = z.strictObject({
  items: z
    .array(
      z.discriminatedUnion('instanceType', [
        node.extend({ instanceType: z.literal('node'), type: node.optional(), sources }),
        node.extend({ instanceType: z.literal('edge'), type: node, startNode: node, endNode: node, sources }),
      ]),
    )
    .min(1)
    .max(1000),
  replace: flag,
  autoCreateDirectRelations: flag,
  autoCreateStartNodes: flag,
  autoCreateEndNodes: flag,
})

export const property = (type, list = false) => ({ container: { type: 'container' }, type: { type, list } })

const sameId = (a) => (b) => ['space', 'externalId', 'version'].every((part) => a[part] === b[part])

/** `instances` maps `space/externalId` to what is stored. Each of `faults` answers one write, with `{ status, headers }`. */
export async function startCognite({ views, models = [], audience = null }) {
  const state = { instances: new Map(), writes: [], faults: [], tokens: new Set(), signIns: 0 }

  function checkSource({ source, properties }, instanceType) {
    const view = views.find(sameId(source))
    if (view.writable === false) throw new Error('The view is not writable')
    if (![instanceType, 'all'].includes(view.usedFor)) throw new Error(`The view is not for ${instanceType}s`)
    for (const [name, value] of Object.entries(properties)) {
      const { type, list } = view.properties[name].type
      if (!(list ? z.array(VALUES[type]) : VALUES[type]).nullable().safeParse(value).success)
        throw new Error(`Invalid value for property ${name}`)
    }
  }

  function apply(body) {
    const { items, replace, autoCreateDirectRelations } = APPLY.parse(body)
    state.autoCreateDirectRelations = autoCreateDirectRelations
    const keys = items.map((item) => `${item.space}/${item.externalId}`)
    if (new Set(keys).size < keys.length) throw new Error('Duplicate instance ids in the request')
    for (const item of items) for (const source of item.sources ?? []) checkSource(source, item.instanceType)
    items.forEach((sent, index) => {
      const { sources: [written] = [], space: _, externalId: __, ...item } = sent
      const kept = replace ? {} : state.instances.get(keys[index])?.properties
      state.instances.set(keys[index], { ...item, properties: { ...kept, ...written?.properties } })
    })
    state.writes.push(items.length)
    return items.map((item) => ({ instanceType: item.instanceType, space: item.space, externalId: item.externalId }))
  }

  function remove(body) {
    const item = node.extend({ instanceType: z.enum(['node', 'edge']) })
    const { items } = z.strictObject({ items: z.array(item).min(1).max(1000) }).parse(body)
    return items.filter((each) => {
      const key = `${each.space}/${each.externalId}`
      return state.instances.get(key)?.instanceType === each.instanceType && state.instances.delete(key)
    })
  }

  const byIds = (all) => (body) =>
    z
      .strictObject({ items: z.array(versioned) })
      .parse(body)
      .items.flatMap((id) => all.filter(sameId(id)))
  const routes = {
    instances: apply,
    'instances/delete': remove,
    'views/byids': byIds(views),
    'datamodels/byids': byIds(models),
  }

  function signIn(form, scope) {
    const expected = {
      grant_type: 'client_credentials',
      client_id: 'client',
      client_secret: CLIENT_SECRET,
      scope: audience ? null : scope,
      audience,
    }
    if (Object.entries(expected).some(([name, value]) => form.get(name) !== value))
      return { status: 401, body: { error: 'invalid_client' } }
    const token = `access-token-${++state.signIns}`
    state.tokens.add(token)
    return { status: 200, body: { access_token: token, token_type: 'Bearer', expires_in: 3600 } }
  }

  function answer({ method, url, headers }, content) {
    const refusal = (status, message, more) => ({ status, body: { error: { code: status, message, ...more } } })
    if (method === 'POST' && url === '/token')
      return signIn(new URLSearchParams(content), `http://${headers.host}/.default`)
    const route = method === 'POST' && url.startsWith(PROJECT) && routes[url.slice(PROJECT.length)]
    if (!route) return refusal(404, 'Not found')
    if (!state.tokens.has(headers.authorization?.replace('Bearer ', ''))) return refusal(401, 'Unauthorized')
    if (headers['content-type'] !== 'application/json') return refusal(415, 'Unsupported media type')
    const fault = route === apply && state.faults.shift()
    if (fault) return { ...refusal(fault.status, 'As the test asked', fault.error), headers: fault.headers }
    try {
      return { status: 200, body: { items: route(parse(content)) } }
    } catch (error) {
      return refusal(400, error.message)
    }
  }

  const server = createServer(async (request, response) => {
    const { status, headers, body } = answer(request, await text(request))
    response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body))
  })
  await once(server.listen(0, '127.0.0.1').unref(), 'listening')
  const url = `http://127.0.0.1:${server.address().port}`
  const auth = { tokenUrl: `${url}/token`, clientId: 'client', clientSecret: CLIENT_SECRET }
  return Object.assign(state, { destination: { type: 'cognite', url, project: 'plant', auth } })
}
