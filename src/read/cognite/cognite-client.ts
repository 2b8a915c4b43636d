import type { CogniteSettings } from '../../config/cognite.js'
import type { SecretReader } from '../../config/values.js'
import type { Context } from '../../core/context.js'
import { SyncError } from '../../core/errors.js'
import { request, retryAfterMs } from '../../core/http.js'
import { guardSecret } from '../../core/redaction.js'
import { retry } from '../../core/retry.js'

const RENEW_EARLY_MS = 60_000
const LONGEST_REASON = 500

/** The body of an answer: the service's JSON, or nothing where a proxy sent something else. */
interface Answer {
  items?: unknown[]
  error?: string | { message?: string; isAutoRetryable?: boolean }
  access_token?: string
  expires_in?: number | string
}

/** Posts, and throws a transient error where another attempt may succeed. */
async function post(service: string, url: string, init: RequestInit): Promise<{ status: number; answer: Answer }> {
  // A redirect would take the secret along.
  const response = await request(service, url, { ...init, method: 'POST', redirect: 'manual' })
  const { ok, status } = response
  const answer = (await response.json().catch(() => undefined)) as Answer | undefined
  // Cognite marks the conflicts that pass by themselves, such as a 409 between two writers.
  const isMarked =
    response.headers.get('cdf-is-auto-retryable') === 'true' ||
    (typeof answer?.error === 'object' && answer.error?.isAutoRetryable)
  if ((!ok && isMarked) || status === 408 || status === 429 || status >= 500 || (ok && !answer)) {
    const message = `${service} is busy or unwell: it answered ${status}${ok ? ' with no JSON' : ''}.`
    throw new SyncError('UNAVAILABLE', message, { retryAfterMs: retryAfterMs(response) })
  }
  return { status, answer: answer ?? {} }
}

function reasonOf({ error }: Answer): string {
  return ((typeof error === 'string' ? error : error?.message) ?? 'no reason given').slice(0, LONGEST_REASON)
}

/** The data modelling API of one Cognite Data Fusion project, signed in by OAuth client credentials. */
export class CogniteClient {
  readonly #settings: CogniteSettings
  readonly #readSecret: SecretReader
  readonly #origin: string
  #token: { value: string; renewAtMs: number } | undefined

  constructor(settings: CogniteSettings, readSecret: SecretReader) {
    this.#settings = settings
    this.#readSecret = readSecret
    this.#origin = new URL(settings.url).origin
  }

  /** Sends a JSON body to a path under `models/`, and returns the answer's items. */
  send<Item>(path: string, body: string, context: Context): Promise<Item[]> {
    const { project } = this.#settings
    const url = `${this.#origin}/api/v1/projects/${encodeURIComponent(project)}/models/${path}`
    return retry(context, async () => {
      const { clock, signal } = context
      const kept = this.#token && this.#token.renewAtMs > clock.nowMs() ? this.#token.value : undefined
      const authorization = `Bearer ${kept ?? (await this.#signIn(context))}`
      const headers = { authorization, 'content-type': 'application/json', 'x-cdp-app': 'onelake-sync' }
      const { status, answer } = await post('Cognite', url, { headers, body, signal })
      if (status === 200 && answer.items) return answer.items as Item[]
      const message = `Cognite answered ${status} to ${path.split('?')[0]}: ${reasonOf(answer)}.`
      if (status === 401) this.#token = undefined
      if (status === 401 && kept) throw new SyncError('TOKEN_EXPIRED', message)
      if (status === 401 || status === 403) {
        const remedy = `Give the client a group in project ${project} that may read data models and write their instances.`
        throw new SyncError('FORBIDDEN', `${message} ${remedy}`)
      }
      throw new SyncError('FAILED', message)
    })
  }

  async #signIn({ clock, signal }: Context): Promise<string> {
    const { tokenUrl, clientId, clientSecret, audience } = this.#settings.auth
    // Providers that go by audience refuse Entra's scope.
    const { scope = audience ? undefined : `${this.#origin}/.default` } = this.#settings.auth
    const body = new URLSearchParams({
      grant_type: 'client_credentials',
      client_id: clientId,
      client_secret: await this.#readSecret(clientSecret),
      ...(scope && { scope }),
      ...(audience && { audience }),
    })
    const { status, answer } = await post("Cognite's identity provider", tokenUrl, { body, signal })
    if (!answer.access_token) {
      const message = `Cannot sign in to Cognite: ${status}, ${reasonOf(answer)}. Check tokenUrl, clientId and clientSecret.`
      throw new SyncError('FORBIDDEN', message)
    }
    const renewAtMs = clock.nowMs() + Number(answer.expires_in ?? Infinity) * 1000 - RENEW_EARLY_MS
    this.#token = { value: guardSecret(answer.access_token), renewAtMs }
    return answer.access_token
  }
}
