import assert from 'node:assert/strict'
import { verify } from 'node:crypto'
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { connect } from 'node:net'
import { join } from 'node:path'
import { pipeline } from 'node:stream'
import { test } from 'node:test'
import { generate } from 'selfsigned'
import { SCOPES } from '#src/fabric/identity.js'
import { startCli, writeConnector } from '../support/cli.js'
import { change } from '../support/debezium.js'
import { connectorOnFabric } from '../support/fabric/connector.js'

const signIn = async (services) => (await services.fabric()).get('workspaces')

test('a certificate signs in', async (t) => {
  const { fabric, folder, settings, services } = await connectorOnFabric(t)
  const pem = await generate([{ name: 'commonName', value: 'connector' }], { algorithm: 'sha256' })
  writeFileSync(join(folder, 'app.pem'), `${pem.private}\n${pem.cert}`)
  fabric.entra.acceptsAssertion = (assertion) => {
    const [header, claims, signature] = assertion.split('.')
    const padding = JSON.parse(Buffer.from(header, 'base64url')).alg === 'PS256' ? 6 : 1
    return verify(
      'sha256',
      Buffer.from(`${header}.${claims}`),
      { key: pem.public, padding },
      Buffer.from(signature, 'base64url'),
    )
  }
  const identity = { ...settings.identity, clientSecret: undefined, certificate: { file: 'app.pem' } }
  assert.equal((await signIn(services({ identity }))).value[0].displayName, 'Analytics')
})

test("a workload identity fetches the service principal's secret from Key Vault", async (t) => {
  const { fabric, folder, settings, services } = await connectorOnFabric(t)
  const { tenantId, clientId, clientSecret } = settings.identity
  writeFileSync(join(folder, 'token'), 'federated')
  fabric.entra.acceptsAssertion = (assertion) => assertion === 'federated'
  const vaultIdentity = { type: 'workload', tenantId, clientId, tokenFile: 'token' }
  const identity = { ...settings.identity, clientSecret: fabric.vaultSecret('app', clientSecret) }
  await signIn(services({ identity, vaultIdentity }))
  assert.deepEqual(
    [...fabric.entra.tokens.values()].map(({ scope }) => scope),
    [SCOPES.vault, SCOPES.api],
  )
  await assert.rejects(services().readSecret({ keyVault: `${identity.clientSecret.keyVault}x` }), /SecretNotFound/)
  await assert.rejects(services().readSecret({ keyVault: 'http://127.0.0.1:1/secrets/app' }), { code: 'USAGE' })
})

test('a token is shared while it lasts, renewed before it ends, and follows a rotated secret', async (t) => {
  const { fabric, folder, settings, services } = await connectorOnFabric(t)
  const { entra } = fabric
  writeFileSync(join(folder, 'secret'), entra.clientSecret)
  const client = await services({ identity: { ...settings.identity, clientSecret: { file: 'secret' } } }).fabric()
  assert.equal(
    new Set([
      ...(await Promise.all([client.token(SCOPES.api), client.token(SCOPES.api)])),
      await client.token(SCOPES.api),
    ]).size,
    1,
  )
  entra.lifetimeSeconds = 60
  assert.notEqual(await client.token(SCOPES.sql), await client.token(SCOPES.sql))

  writeFileSync(join(folder, 'secret'), (entra.clientSecret = 'rotated-secret'))
  await assert.rejects(client.token(SCOPES.sql), { code: 'UNAVAILABLE' })
  assert.equal(entra.verdictOn(await client.token(SCOPES.sql), 'https://database.windows.net'), 'valid')
})

test('names are found on any page and in any case, and a wrong one lists the others', async (t) => {
  const { fabric, services } = await connectorOnFabric(t)
  const items = ['A', 'B', 'C', 'Twin', 'TWIN'].map(
    (name) => fabric.addItem(`In ${name}`, 'Notebook', 'n') && fabric.addItem('Last', 'Notebook', name),
  )
  const client = await services().fabric()
  const find = async (name) => (await client.findItem('last', 'Notebook', name)).itemId
  assert.deepEqual([await find('c'), await find('TWIN')], [items[2].id, items[4].id])
  await assert.rejects(find('twin'), /more than one notebook named twin in workspace last. Give its GUID/)
  await assert.rejects(find('D'), /sees no notebook named D in workspace last; it sees A, B, C, Twin, TWIN/)
})

test('the API is asked again when it says to be', async (t) => {
  const { fabric, services } = await connectorOnFabric(t)
  fabric.faults.once({ service: 'rest' }, { status: 429, code: 'RequestBlocked', headers: { 'retry-after': '7' } })
  await assert.rejects(signIn(services()), { code: 'CAPACITY_THROTTLED', retryAfterMs: 7000 })
})

test('neither a paused capacity nor a missing lakehouse passes for an empty lake', async (t) => {
  const { fabric, services } = await connectorOnFabric(t)
  const { id, workspaceId } = fabric.lakehouse
  const uses = (lake) => [
    () => lake.list('Files/x'),
    () => lake.read('Files/x'),
    () => lake.remove('Files/x'),
    () => lake.create('Files/x', Buffer.alloc(1)),
  ]
  for (const use of uses(await services().lake({ workspace: workspaceId, lakehouse: workspaceId })))
    await assert.rejects(use, { code: 'FAILED', message: /ArtifactNotFound/ })
  fabric.faults.capacity = 'paused'
  for (const use of uses(await services().lake({ workspace: workspaceId, lakehouse: id })))
    await assert.rejects(use, { code: 'CAPACITY_PAUSED' })
})

test('a listing follows its pages, and a file is never seen in part', async (t) => {
  const { fabric, settings, services } = await connectorOnFabric(t)
  for (let index = 0; index < 120; index++) writeFileSync(join(fabric.lakehouse.folder, 'Files', `${index}`), '')
  const lake = await services().lake(settings.destination)
  assert.equal((await lake.list('Files')).length, 120)
  await assert.rejects(lake.read('Files/../../other'), /leads out of the lakehouse/)
  await assert.rejects(lake.withLocalFiles(['Files/0', 'Files/gone'], assert.fail), { code: 'FAILED', message: /gone/ })
  const seen = []
  fabric.faults.once({ kind: 'flush' }, async () => seen.push(await lake.read('Files/new/file')) && 'drop')
  await assert.rejects(lake.write('Files/new/file', Buffer.from('whole')), { code: 'UNAVAILABLE' })
  assert.deepEqual([seen, await lake.list('Files/new')], [[undefined], []])
})

test('no secret or token reaches the output, even when a server echoes it', async (t) => {
  const { fabric, folder, settings, add } = await connectorOnFabric(t)
  add([change('c', { id: 1 })])
  const secrets = () => [fabric.entra.clientSecret, ...fabric.entra.tokens.keys()]
  const echo = (failure) => () => ({ ...failure, message: `You sent ${secrets().join(' and ')}` })
  const faults = [
    fabric.faults.once({ service: 'token', kind: 'POST' }, echo({ status: 400, code: 'temporarily_unavailable' })),
    fabric.faults.once({ service: 'rest' }, echo({ status: 500 })),
    fabric.faults.once({ service: 'onelake' }, echo({ status: 503 })),
    fabric.faults.once({ kind: 'copy' }, echo({ number: 50000 })),
  ]
  const env = { ...fabric.env, LOG_LEVEL: 'debug' }
  const { code, stdout, stderr } = await startCli(['run', writeConnector(folder, settings), '--once'], { env }).done
  assert.deepEqual([code, faults.map(({ fired }) => fired)], [1, [true, true, true, true]])
  assert.match(stderr, /You sent \*\*\*/)
  for (const secret of secrets()) assert.ok(!(stdout + stderr).includes(secret), stderr)
})

test('a destination is a folder or Fabric names, and tokens travel only over https', async (t) => {
  const { settings, services } = await connectorOnFabric(t)
  const { destination, identity } = settings
  assert.throws(
    () => services({ destination: { ...destination, lakehouse: undefined } }),
    /destination.lakehouse: is missing/,
  )
  assert.throws(() => services({ destination: { ...destination, path: '.' } }), /destination.workspace: is for Fabric/)
  assert.throws(() => services({ endpoints: { api: 'http://127.0.0.1:1' } }), /endpoints.api: expected an https URL/)
  assert.throws(() => services({ identity: { ...identity, certificate: 'x' } }), /one of clientSecret and certificate/)
})

test('behind a proxy, every HTTPS call of a check goes through it', async (t) => {
  const { fabric, folder, settings, add } = await connectorOnFabric(t)
  add([change('c', { id: 1 })])
  const tunnels = new Set()
  const proxy = createServer().on('connect', ({ url }, client) => {
    const server = connect(new URL(`https://${url}`).port, '127.0.0.1', () => {
      tunnels.add(server.localPort)
      client.write('HTTP/1.1 200 OK\r\n\r\n')
      pipeline(client, server, client, () => {})
    })
  })
  await once(proxy.listen(0, '127.0.0.1'), 'listening')
  t.after(() => proxy.close())
  const { tenantId, clientId, clientSecret } = settings.identity
  const file = writeConnector(folder, {
    ...settings,
    identity: { type: 'service-principal', tenantId, clientId, clientSecret: fabric.vaultSecret('app', clientSecret) },
    vaultIdentity: settings.identity,
  })
  const env = { ...fabric.env, HTTPS_PROXY: `http://127.0.0.1:${proxy.address().port}`, NO_PROXY: '', no_proxy: '' }
  const { code, stdout } = await startCli(['check', file], { env }).done
  assert.equal(code, 0, stdout)
  const calls = fabric.faults.steps.filter(({ clientPort }) => clientPort)
  assert.deepEqual(
    calls.filter(({ clientPort }) => !tunnels.has(clientPort)),
    [],
  )
  const seen = new Set(calls.map(({ service, kind }) => `${service} ${kind}`))
  for (const call of ['vault GET', 'rest GET', 'onelake rename', 'onelake DELETE']) assert.ok(seen.has(call), call)
})
