import type { FeedSourceSettings } from '../../config/feed.js'
import type { SecretReader } from '../../config/values.js'
import type { Context } from '../../core/context.js'
import { SyncError } from '../../core/errors.js'
import { isTransientStatus, retryAfterMs, whyFetchFailed } from '../../core/http.js'
import { ClientCredentials } from '../../core/oauth.js'
import { retry } from '../../core/retry.js'
import type { RequestLimiter } from './request-limiter.js'

const MAX_REDIRECTS = 5
const REDIRECTS = [301, 302, 303, 307, 308]

export interface Answer {
  status: number
  /** Where it came from, after redirects. */
  url: URL
  etag: string | undefined
  /** Its `Link` header. */
  links: string | undefined
  /** Fails with a transient error if it is cut short. */
  body: AsyncIterable<Uint8Array>
}

/** A query may hold a signature or a cursor. */
export const describeUrl = ({ origin, pathname }: URL): string => origin + pathname

function refusal(url: URL, response: Response): SyncError {
  const { status } = response
  const cause = `${describeUrl(url)} answered ${status}.`
  if (isTransientStatus(status)) return new SyncError('UNAVAILABLE', cause, { retryAfterMs: retryAfterMs(response) })
  if (status === 401 || status === 403)
    return new SyncError(
      'FORBIDDEN',
      `${cause} Check the source's key or oauth. They are sent to the host of its url alone.`,
    )
  return new SyncError('FAILED', `${cause} Check the source's url and the table's path.`)
}

/** The vendor's HTTP API. */
export class Vendor {
  readonly #settings: FeedSourceSettings
  readonly #base: URL
  readonly #readSecret: SecretReader
  readonly #limiter: RequestLimiter
  readonly #context: Context
  readonly #oauth: ClientCredentials | undefined

  constructor(settings: FeedSourceSettings, readSecret: SecretReader, limiter: RequestLimiter, context: Context) {
    this.#settings = settings
    this.#base = new URL(settings.url!)
    this.#base.pathname = this.#base.pathname.replace(/\/?$/, '/')
    this.#readSecret = readSecret
    this.#limiter = limiter
    this.#context = context
    const { oauth } = settings
    this.#oauth =
      oauth && new ClientCredentials('the feed', { ...oauth, readSecret: () => readSecret(oauth.clientSecret) })
  }

  url(path: string): URL {
    return new URL(`./${path.replace(/^\//, '')}`, this.#base)
  }

  /** Asks until `read` has had a whole answer. It is also given those whose status is among `expected`. */
  get<T>(
    url: URL,
    read: (answer: Answer) => Promise<T>,
    options: { expected?: number[]; etag?: string } = {},
  ): Promise<T> {
    return retry(this.#context, async () => {
      let target = url
      for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
        const outcome = await this.#exchange(target, read, options)
        if (!(outcome instanceof URL)) return outcome.result
        target = outcome
      }
      throw new SyncError('FAILED', `${describeUrl(url)} redirects more than ${MAX_REDIRECTS} times.`)
    })
  }

  async #credentials(): Promise<{ headers: Record<string, string>; mayHaveExpired?: boolean }> {
    const { key, keyHeader } = this.#settings
    const token = await this.#oauth?.token(this.#context)
    const secret = token?.value ?? (key && (await this.#readSecret(key)).trim())
    if (!secret) return { headers: {} }
    if (/[^ -~]/.test(secret))
      throw new SyncError('USAGE', "The source's key has a line break or another character that a header cannot carry.")
    const headers = keyHeader ? { [keyHeader]: secret } : { authorization: `Bearer ${secret}` }
    return { headers, mayHaveExpired: token && !token.isNew }
  }

  /** An export may take hours, so the limit is on silence and not on the whole exchange. */
  async #exchange<T>(
    url: URL,
    read: (answer: Answer) => Promise<T>,
    { expected = [], etag }: { expected?: number[]; etag?: string },
  ): Promise<{ result: T } | URL> {
    const { timeout } = this.#settings
    const { signal } = this.#context
    // A redirect or a next link may lead to another host, which must not see the key.
    const isVendor = url.origin === this.#base.origin
    if (!/^https?:$/.test(url.protocol) || url.username || url.password)
      throw new SyncError('FAILED', "The vendor's answer leads on to an address that is not a plain http or https URL.")
    const { headers: credentials = {}, mayHaveExpired = false } = isVendor ? await this.#credentials() : {}
    const headers = { ...credentials, ...(etag && { 'if-none-match': etag }) }
    if (isVendor) await this.#limiter.take()
    const ending = new AbortController()
    const silence = setTimeout(() => ending.abort(new Error(`no answer for ${timeout / 1000} s`)), timeout)
    const broken = (error: unknown): never => {
      signal.throwIfAborted()
      throw new SyncError('UNAVAILABLE', `Cannot fetch ${describeUrl(url)}: ${whyFetchFailed(error)}.`, {
        cause: error,
      })
    }
    async function* chunks({ body }: Response): AsyncGenerator<Uint8Array> {
      try {
        for await (const chunk of body ?? []) {
          silence.refresh()
          yield chunk
        }
      } catch (error) {
        broken(error)
      }
    }
    try {
      const response = await fetch(url, {
        headers,
        redirect: 'manual',
        signal: AbortSignal.any([signal, ending.signal]),
      }).catch(broken)
      const { status } = response
      const location = REDIRECTS.includes(status) && response.headers.get('location')
      if (location && URL.canParse(location, url.href)) return new URL(location, url)
      if (status === 401 && isVendor) this.#oauth?.forget()
      if (status === 401 && mayHaveExpired)
        throw new SyncError('TOKEN_EXPIRED', `${describeUrl(url)} refused its token.`)
      if (status !== 200 && !expected.includes(status)) throw refusal(url, response)
      const [tag, links] = ['etag', 'link'].map((name) => response.headers.get(name) ?? undefined)
      return { result: await read({ status, url, etag: tag, links, body: chunks(response) }) }
    } finally {
      clearTimeout(silence)
      ending.abort()
    }
  }
}
