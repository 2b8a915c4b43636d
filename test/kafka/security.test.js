import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { setTimeout as sleep } from 'node:timers/promises'
import { generate } from 'selfsigned'
import { openKafkaProducer } from '#src/connector/kafka.js'
import { kafkaChecks } from '#src/operations/check/kafka-checks.js'
import { runOnce, servicesIn } from '../support/in-process.js'
import { encodeBatch } from '../support/kafka/batches.js'
import { inserts, startConnector } from '../support/kafka/running.js'
import { startStandInProcess } from '../support/kafka/stand-in-process.js'
import { KafkaStandIn } from '../support/kafka/stand-in.js'
import { startRegistry } from '../support/registry.js'
import { scratch } from '../support/scratch.js'

const secrets = scratch()
const fileOf = (name, text) => (writeFileSync(join(secrets, name), text), join(secrets, name))
const certify = (name, options) =>
  generate([{ name: 'commonName', value: name }], {
    keyType: 'ec',
    algorithm: 'sha256',
    notBeforeDate: new Date(Date.now() - 3_600_000),
    ...options,
  })
const extensions = [{ name: 'subjectAltName', altNames: [{ type: 7, ip: '127.0.0.1' }] }]
const [broker, client] = await Promise.all([
  certify('broker', { extensions }),
  certify('client', { passphrase: 'open sesame' }),
])

const TLS = { key: broker.private, cert: broker.cert }
const MUTUAL_TLS = { ...TLS, ca: client.cert, requestCert: true }
const SASL = {
  users: { alice: 'correct horse', $ConnectionString: 'Endpoint=sb://x/;Key=a=' },
  acceptsToken: (token) => token === 'the-token',
}
const ca = fileOf('ca.pem', broker.cert)
const identity = {
  ca,
  cert: fileOf('client.pem', client.cert),
  key: fileOf('client.key', client.private),
  passphrase: 'open sesame',
}
const alice = (mechanism, password = { file: fileOf('password', 'correct horse\n') }) => ({
  mechanism,
  username: 'alice',
  password,
})

async function secured(t, options, settings) {
  const standIn = await KafkaStandIn.start(options)
  t.after(() => standIn.stop())
  standIn.createTopic('t')
  const add = (from, until) =>
    standIn.topics.get('t')[0].append(encodeBatch(inserts(from, until, { text: 'x'.repeat(1000) })))
  add(0, 500)
  return { standIn, add, source: { type: 'kafka', brokers: standIn.brokers, topics: ['t'], ...settings } }
}

for (const [name, options, settings] of [
  ['TLS', { tls: TLS }, { tls: { ca } }],
  ['mutual TLS with an encrypted key', { tls: MUTUAL_TLS }, { tls: identity }],
  ['PLAIN', { tls: TLS, sasl: SASL }, { tls: { ca }, sasl: alice('PLAIN') }],
  ['SCRAM-SHA-256', { sasl: SASL }, { tls: false, sasl: alice('scram-sha-256') }],
  ['SCRAM-SHA-512', { tls: TLS, sasl: SASL }, { tls: { ca }, sasl: alice('SCRAM-SHA-512') }],
  ['a bearer token', { tls: TLS, sasl: SASL }, { tls: { ca }, sasl: { mechanism: 'oauthbearer', token: 'the-token' } }],
  [
    "a bearer token with Confluent Cloud's extensions",
    {
      sasl: {
        acceptsToken: (_, { logicalCluster, identityPoolId }) =>
          `${logicalCluster} ${identityPoolId}` === 'lkc-1 pool-2',
      },
    },
    {
      tls: false,
      sasl: {
        mechanism: 'oauthbearer',
        token: 'the-token',
        extensions: { logicalCluster: 'lkc-1', identityPoolId: 'pool-2' },
      },
    },
  ],
  [
    'a connection string, as Event Hubs takes',
    { tls: TLS, sasl: SASL, versions: { SaslAuthenticate: 0 } },
    {
      tls: { ca },
      sasl: { mechanism: 'plain', username: '$ConnectionString', password: SASL.users.$ConnectionString },
    },
  ],
]) {
  test(`records are read and produced over ${name}`, async (t) => {
    const { source } = await secured(t, options, settings)
    const services = servicesIn(scratch(), { source })
    const producer = await openKafkaProducer(services, services.connector.source)
    await producer.send({ topic: 't', messages: inserts(500, 501) })
    await producer.disconnect()
    assert.equal((await runOnce(scratch(), { source })).applied, 501)
  })
}

for (const [name, options, settings, message] of [
  [
    'an unknown authority',
    { tls: TLS },
    { tls: true },
    /TLS with Kafka at .* failed \(.*SELF_SIGNED.*\)\. Check tls\.ca/,
  ],
  ['no client certificate', { tls: MUTUAL_TLS }, { tls: { ca } }, /TLS with Kafka .* tls\.cert/],
  [
    'a wrong passphrase',
    { tls: MUTUAL_TLS },
    { tls: { ...identity, passphrase: 'wrong one' } },
    /tls settings cannot be used/,
  ],
  ['a ca that is not PEM', { tls: TLS }, { tls: { ca: fileOf('ca.der', '0\x82') } }, /ca holds no PEM/],
  [
    'a wrong PLAIN password',
    { sasl: SASL },
    { tls: false, sasl: alice('plain', 'wrong horse') },
    /refused the sign-in/,
  ],
  [
    'a wrong SCRAM password',
    { sasl: SASL },
    { tls: false, sasl: alice('scram-sha-256', 'wrong horse') },
    /refused the sign-in/,
  ],
  [
    'a wrong token',
    { sasl: SASL },
    { tls: false, sasl: { mechanism: 'oauthbearer', token: 'wrong one' } },
    /refused the token.*invalid_token/,
  ],
  ['a sign-in that the port does not take', {}, { tls: false, sasl: alice('plain') }, /Check sasl/],
]) {
  test(`${name} fails at once, and says so`, async (t) => {
    const { source } = await secured(t, options, settings)
    const { done, seen } = startConnector(t, scratch(), { source })
    await assert.rejects(done, (error) => message.test(error.message) && !/horse|wrong one/.test(error.message))
    assert.deepEqual(seen.retrying, [])
  })
}

for (const [name, options, settings, message] of [
  ['no tls for a TLS port', { tls: TLS }, {}, /tls off and sasl off/],
  ['no sasl for a SASL port', { sasl: SASL }, {}, /tls off and sasl off/],
  [
    'a password, which is not sent in the clear unless tls is false',
    { sasl: SASL },
    { sasl: alice('plain') },
    /tls on and sasl on/,
  ],
]) {
  test(`with ${name}, the message points to the port`, async (t) => {
    const { source } = await secured(t, options, settings)
    await assert.rejects(runOnce(scratch(), { source }, { patienceMs: 0 }), message)
  })
}

test("the connector's Azure identity signs in for the broker's namespace, and again before its session ends", async (t) => {
  // kafkajs signs in again 10 s early.
  const sasl = { ...SASL, lifetimeMs: 10_200 }
  const { source, add } = await secured(t, { tls: TLS, sasl }, { tls: { ca }, sasl: { mechanism: 'oauthbearer' } })
  const scopes = []
  const prepare = (services) =>
    (services.fabric = async () => ({ token: async (scope) => (scopes.push(scope), 'the-token') }))
  const connector = startConnector(t, scratch(), { source }, { prepare })
  await connector.hasApplied(500)
  const signIns = scopes.length
  await sleep(300)
  add(500, 510)
  await connector.hasApplied(510)
  await connector.until('another sign-in', () => scopes.length > signIns)
  assert.deepEqual([...new Set(scopes)], ['https://127.0.0.1/.default'])
  assert.deepEqual(connector.seen.retrying, [])
})

for (const mechanism of ['plain', 'scram-sha-512']) {
  test(`with ${mechanism}, a session is renewed with the password as it is by then`, async (t) => {
    const sasl = { users: { alice: 'first' }, lifetimeMs: 10_200 }
    const password = { file: fileOf(mechanism, 'first') }
    const { standIn, source, add } = await secured(t, { sasl }, { tls: false, sasl: alice(mechanism, password) })
    const connector = startConnector(t, scratch(), { source })
    await connector.hasApplied(500)
    let renewals = 0
    standIn.on('request', ({ name }) => (renewals += name === 'SaslHandshake'))
    fileOf(mechanism, 'second')
    // Sign-ins that have begun keep the users that they began with.
    sasl.users = { alice: 'second' }
    await connector.until('renewed sessions', () => renewals > 3)
    add(500, 510)
    await connector.hasApplied(510)
    assert.deepEqual(connector.seen.retrying, [])
  })
}

test('a TLS handshake may take over a second', async (t) => {
  const { brokers, pid, close } = await startStandInProcess({ tls: TLS })
  t.after(close)
  process.kill(pid, 'SIGSTOP')
  const source = { type: 'kafka', brokers, topicPattern: '.*', tls: { ca } }
  const { done, seen } = startConnector(t, scratch(), { source }, { once: true })
  await sleep(1500)
  process.kill(pid, 'SIGCONT')
  await done
  assert.deepEqual([seen.retrying, seen.rebalanced.length], [[], 1])
})

test('check tries the brokers, topics, group and registry, and names what is wrong', async (t) => {
  const registry = await startRegistry({})
  const { standIn, source } = await secured(t, {}, { schemaRegistry: { url: registry.url } })
  const services = servicesIn(scratch(), { name: 'shop', source })
  const checks = await kafkaChecks(services, services.connector.source)
  const outcomes = () => Promise.all(checks.map((check) => check.run().catch(({ code }) => code)))
  const [reached, found] = [`reached ${standIn.brokers}`, 'found the coordinator of shop']
  assert.deepEqual(await outcomes(), [reached, 'can read t', found, 'answered'])
  standIn.forbidden.add('t')
  registry.state.status = 401
  assert.deepEqual(await outcomes(), [reached, 'FORBIDDEN', found, 'FORBIDDEN'])
})
