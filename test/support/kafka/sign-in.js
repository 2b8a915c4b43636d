import { createHash, createHmac, pbkdf2Sync, randomBytes } from 'node:crypto'
import { ERROR } from './messages.js'

const ITERATIONS = 4096
const fieldsOf = (message) => Object.fromEntries(message.split(',').map((field) => [field[0], field.slice(2)]))

// Each mechanism is given the client's first message, yields its replies, and returns its last unless it refuses.

// oxlint-disable-next-line require-yield
function* plain(first, { users = {} }) {
  const [, name, password] = first.split('\0')
  return users[name] === password ? '' : undefined
}

function* bearer(first, { acceptsToken }) {
  const pairs = first
    .split('\x01')
    .slice(1, -2)
    .map((pair) => pair.split(/=(.*)/, 2))
  const { auth, ...extensions } = Object.fromEntries(pairs)
  if (acceptsToken?.(/^Bearer ([!-~]+)/.exec(auth)?.[1], extensions)) return ''
  yield '{"status":"invalid_token"}'
}

const scram = (digest) =>
  function* (first, { users = {} }) {
    const bare = first.slice('n,,'.length)
    const { n: name, r: nonce } = fieldsOf(bare)
    const salt = randomBytes(16)
    const challenge = `r=${nonce}${randomBytes(8).toString('hex')},s=${salt.toString('base64')},i=${ITERATIONS}`
    const [answer, proof] = (yield challenge).split(',p=')
    const hmac = (key, text) => createHmac(digest, key).update(text).digest()
    const salted = pbkdf2Sync(users[name] ?? randomBytes(8), salt, ITERATIONS, hmac('', '').length, digest)
    const [clientKey, transcript] = [hmac(salted, 'Client Key'), `${bare},${challenge},${answer}`]
    const signature = hmac(createHash(digest).update(clientKey).digest(), transcript)
    if (Buffer.from(clientKey.map((byte, index) => byte ^ signature[index])).toString('base64') !== proof)
      return undefined
    return `v=${hmac(hmac(salted, 'Server Key'), transcript).toString('base64')}`
  }

const MECHANISMS = {
  PLAIN: plain,
  'SCRAM-SHA-256': scram('sha256'),
  'SCRAM-SHA-512': scram('sha512'),
  OAUTHBEARER: bearer,
}

/** One connection's SASL exchange. `settings` are `{ users: { name: password }, acceptsToken(token, extensions), lifetimeMs }`. */
export class SignIn {
  isDone
  #settings
  #mechanism
  #exchange
  #known

  constructor(settings) {
    this.#settings = settings
    this.isDone = !settings
  }

  handshake({ mechanism }) {
    this.#mechanism = this.#settings && MECHANISMS[mechanism]
    this.#exchange = undefined
    this.#known = { ...this.#settings }
    const mechanisms = this.#settings ? Object.keys(MECHANISMS) : []
    return { error: this.#mechanism ? 0 : ERROR.unsupportedMechanism, mechanisms }
  }

  authenticate({ message }) {
    this.#exchange ??= this.#mechanism(String(message), this.#known)
    const { value, done } = this.#exchange.next(String(message))
    if (value === undefined) return { error: ERROR.signInFailed, reason: 'Authentication failed: invalid credentials' }
    this.isDone = done
    return { message: value, lifetimeMs: this.#settings.lifetimeMs }
  }
}
