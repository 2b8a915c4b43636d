import { randomBytes, randomUUID } from 'node:crypto'
import { Refusal } from './web.js'

/** Microsoft Entra ID, for one application. */
export class Entra {
  tenantId = randomUUID()
  clientId = randomUUID()
  clientSecret = `secret~${randomBytes(12).toString('hex')}`
  /** Decides on a certificate's or a workload's signed assertion. */
  acceptsAssertion = () => false
  lifetimeSeconds = 3600
  /** Each token that was issued, to `{ scope, expiresAtMs }`. */
  tokens = new Map()

  expireTokens() {
    for (const grant of this.tokens.values()) grant.expiresAtMs = 0
  }

  /** `valid`, `expired`, or `invalid` if it was never issued or is for another resource. */
  verdictOn(token, resource) {
    const grant = this.tokens.get(token)
    if (grant?.scope !== `${resource}/.default`) return 'invalid'
    return Date.now() < grant.expiresAtMs ? 'valid' : 'expired'
  }

  /** Throws unless the request bears a live token for the resource. */
  admit({ headers }, resource) {
    const verdict = this.verdictOn(headers.authorization?.replace('Bearer ', ''), resource)
    if (verdict === 'expired') throw new Refusal(401, 'TokenExpired', 'Lifetime validation failed.')
    if (verdict === 'invalid') throw new Refusal(401, 'InvalidToken', 'Access token validation failed.')
  }

  handle({ url, body }) {
    if (url.pathname.split('/')[1] !== this.tenantId)
      throw new Refusal(400, 'invalid_tenant', 'AADSTS90002: Tenant not found.')
    const base = `${url.origin}/${this.tenantId}`
    if (url.pathname.endsWith('/token')) return this.#issue(new URLSearchParams(body.toString()))
    const json = {
      issuer: `${base}/v2.0`,
      authorization_endpoint: `${base}/oauth2/v2.0/authorize`,
      token_endpoint: `${base}/oauth2/v2.0/token`,
      jwks_uri: `${base}/discovery/v2.0/keys`,
    }
    return { json }
  }

  #issue(form) {
    if (form.get('client_id') !== this.clientId)
      throw new Refusal(400, 'unauthorized_client', 'AADSTS700016: The application was not found in the directory.')
    const assertion = form.get('client_assertion')
    if (assertion && !this.acceptsAssertion(assertion))
      throw new Refusal(401, 'invalid_client', 'AADSTS700027: The client assertion is not valid.')
    if (!assertion && form.get('client_secret') !== this.clientSecret)
      throw new Refusal(401, 'invalid_client', 'AADSTS7000215: Invalid client secret provided.')
    const token = `eyJ0eXAi.${randomBytes(24).toString('base64url')}.c2ln`
    this.tokens.set(token, { scope: form.get('scope'), expiresAtMs: Date.now() + this.lifetimeSeconds * 1000 })
    return { json: { token_type: 'Bearer', expires_in: this.lifetimeSeconds, access_token: token } }
  }
}
