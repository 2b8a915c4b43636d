import { createSecureContext } from 'node:tls'
import type { KafkaConnectionSettings } from '../config/kafka.js'
import type { Secret } from '../config/values.js'
import { messageOf, SyncError } from '../core/errors.js'
import { bearerMechanism, passwordMechanism, type Security } from '../sources/kafka/wire/kafkajs.js'
import type { Access } from './access.js'

async function tlsOf({ readSecret }: Access, { tls, sasl }: KafkaConnectionSettings): Promise<Security['ssl']> {
  // Credentials cross the network in the clear only if the connector file says so.
  if (typeof tls !== 'object') return (tls ?? sasl) ? {} : undefined
  const read = async (secret: Secret | undefined): Promise<string | undefined> => secret && readSecret(secret)
  const [ca, cert, key, passphrase] = await Promise.all([tls.ca, tls.cert, tls.key, tls.passphrase].map(read))
  try {
    // Node passes over a `ca` that it cannot read, and then trusts nobody.
    if (ca?.includes('-----BEGIN') === false) throw new Error('ca holds no PEM certificate')
    const ssl = { ca, cert, key, passphrase }
    // A mistake is met here, where it can be explained, and not at each connection.
    createSecureContext(ssl)
    return ssl
  } catch (cause) {
    const remedy = 'Give ca, cert and key in PEM format, with passphrase if the key is encrypted.'
    throw new SyncError('USAGE', `Kafka's tls settings cannot be used: ${messageOf(cause)}. ${remedy}`, { cause })
  }
}

function saslOf(access: Access, { brokers, sasl }: KafkaConnectionSettings): Security['sasl'] {
  if (!sasl) return undefined
  const { mechanism, username, password, token, extensions, scope = `https://${brokers[0]!.host}/.default` } = sasl
  if (mechanism !== 'oauthbearer') return passwordMechanism(mechanism, username!, () => access.readSecret(password!))
  return bearerMechanism(
    async () => (token ? access.readSecret(token) : (await access.fabric()).token(scope)),
    extensions,
  )
}

/** Reads the certificates as they are now. Passwords and tokens are read at each sign-in. */
export async function kafkaSecurity(access: Access, settings: KafkaConnectionSettings): Promise<Security> {
  return { ssl: await tlsOf(access, settings), sasl: saslOf(access, settings) }
}
