import type { CogniteSettings } from '../../config/cognite.js'
import type { SecretReader } from '../../config/values.js'
import type { Context } from '../../core/context.js'
import { SyncError } from '../../core/errors.js'
import { isTransientStatus, request, retryAfterMs } from '../../core/http.js'
import { ClientCredentials } from '../../core/oauth.js'
import { retry } from '../../core/retry.js'

const LONGEST_REASON = 500

/** The body of an answer: the service's JSON, or nothing where a proxy sent something else. */
interface Answer {
  items?: unknown[]
  error?: string | { message?: string; isAutoRetryable?: boolean }
}

/** Posts, and throws a transient error where another attempt may succeed. */
async function post(url: string, init: RequestInit): Promise<{ status: number; answer: Answer }> {
  // A redirect would take the token along.
  const response = await request('Cognite', url, { ...init, method: 'POST', redirect: 'manual' })
  const { ok, status } = response
  const answer = (await response.json().catch(() => undefined)) as Answer | undefined
  // Cognite marks the conflicts that pass by themselves, such as a 409 between two writers.
  const isMarked =
    response.headers.get('cdf-is-auto-retryable') === 'true' ||
    (typeof answer?.error === 'object' && answer.error?.isAutoRetryable)
  if ((!ok && isMarked) || isTransientStatus(status) || (ok && !answer)) {
    const message = `Cognite is busy or unwell: it answered ${status}${ok ? ' with no JSON' : ''}.`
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
  readonly #origin: string
  readonly #credentials: ClientCredentials

  constructor(settings: CogniteSettings, readSecret: SecretReader) {
    this.#settings = settings
    this.#origin = new URL(settings.url).origin
    const { auth } = settings
    // Providers that go by audience refuse Entra's scope.
    const scope = auth.scope ?? (auth.audience ? undefined : `${this.#origin}/.default`)
    this.#credentials = new ClientCredentials('Cognite', {
      ...auth,
      scope,
      readSecret: () => readSecret(auth.clientSecret),
    })
  }

  /** Sends a JSON body to a path under `models/`, and returns the answer's items. */
  send<Item>(path: string, body: string, context: Context): Promise<Item[]> {
    const { project } = this.#settings
    const url = `${this.#origin}/api/v1/projects/${encodeURIComponent(project)}/models/${path}`
    return retry(context, async () => {
      const { signal } = context
      const token = await this.#credentials.token(context)
      const authorization = `Bearer ${token.value}`
      const headers = { authorization, 'content-type': 'application/json', 'x-cdp-app': 'onelake-sync' }
      const { status, answer } = await post(url, { headers, body, signal })
      if (status === 200 && answer.items) return answer.items as Item[]
      const message = `Cognite answered ${status} to ${path.split('?')[0]}: ${reasonOf(answer)}.`
      if (status === 401) this.#credentials.forget()
      if (status === 401 && !token.isNew) throw new SyncError('TOKEN_EXPIRED', message)
      if (status === 401 || status === 403) {
        const remedy = `Give the client a group in project ${project} that may read data models and write their instances.`
        throw new SyncError('FORBIDDEN', `${message} ${remedy}`)
      }
      throw new SyncError('FAILED', message)
    })
  }
}
