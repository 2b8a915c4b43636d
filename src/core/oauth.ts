import type { Context } from './context.js'
import { SyncError } from './errors.js'
import { isTransientStatus, request, retryAfterMs } from './http.js'
import { guardSecret } from './redaction.js'

const RENEW_EARLY_MS = 60_000
const LONGEST_REASON = 200

export interface OAuthClient {
  tokenUrl: string
  clientId: string
  readSecret(): Promise<string>
  scope?: string
  audience?: string
}

interface TokenAnswer {
  access_token?: string
  expires_in?: number | string
  error?: unknown
}

/** Tokens by OAuth's client credentials grant, each kept until it nearly expires. */
export class ClientCredentials {
  readonly #service: string
  readonly #client: OAuthClient
  #token: { value: string; renewAtMs: number } | undefined

  /** `service` names what the tokens are for, in errors. */
  constructor(service: string, client: OAuthClient) {
    this.#service = service
    this.#client = client
  }

  /** A token that `isNew` and is refused all the same will not be mended by another. */
  async token({ clock, signal }: Pick<Context, 'clock' | 'signal'>): Promise<{ value: string; isNew: boolean }> {
    if (this.#token && this.#token.renewAtMs > clock.nowMs()) return { value: this.#token.value, isNew: false }
    const { tokenUrl, clientId, readSecret, scope, audience } = this.#client
    const body = new URLSearchParams({
      grant_type: 'client_credentials',
      client_id: clientId,
      client_secret: await readSecret(),
      ...(scope && { scope }),
      ...(audience && { audience }),
    })
    const provider = `the identity provider of ${this.#service}`
    // A redirect would take the secret along.
    const response = await request(provider, tokenUrl, { method: 'POST', body, signal, redirect: 'manual' })
    const { ok, status } = response
    const answer = (await response.json().catch(() => undefined)) as TokenAnswer | undefined
    if (isTransientStatus(status) || (ok && !answer))
      throw new SyncError(
        'UNAVAILABLE',
        `Cannot sign in yet: ${provider} answered ${status}${ok ? ' with no JSON' : ''}.`,
        {
          retryAfterMs: retryAfterMs(response),
        },
      )
    if (typeof answer?.access_token !== 'string') {
      const reason = typeof answer?.error === 'string' ? answer.error.slice(0, LONGEST_REASON) : 'no reason given'
      const remedy = 'Check tokenUrl, clientId and clientSecret.'
      throw new SyncError('FORBIDDEN', `Cannot sign in to ${this.#service}: ${status}, ${reason}. ${remedy}`)
    }
    const renewAtMs = clock.nowMs() + Number(answer.expires_in ?? Infinity) * 1000 - RENEW_EARLY_MS
    this.#token = { value: guardSecret(answer.access_token), renewAtMs }
    return { value: answer.access_token, isNew: true }
  }

  /** After the service has refused the token. */
  forget(): void {
    this.#token = undefined
  }
}
