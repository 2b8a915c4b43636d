import type { FeedSourceSettings } from '../../config/feed.js'
import type { SecretReader } from '../../config/values.js'
import type { Context } from '../../core/context.js'
import { messageOf, SyncError } from '../../core/errors.js'
import { retryAfterMs } from '../../core/http.js'
import { retry } from '../../core/retry.js'
import type { Allowance } from './allowance.js'

const MAX_REDIRECTS = 5
const REDIRECTS = [301, 302, 303, 307, 308]

export interface Answer {
  status: number
  etag: string | undefined
  /** Fails with a transient error if it is cut short. */
  body: AsyncIterable<Uint8Array>
}

/** A query may hold a signature or a cursor. */
export const describeUrl = ({ origin, pathname }: URL): string => origin + pathname

function refusal(url: URL, response: Response): SyncError {
  const { status } = response
  const cause = `${describeUrl(url)} answered ${status}.`
  if (status === 408 || status === 429 || status >= 500)
    return new SyncError('UNAVAILABLE', cause, { retryAfterMs: retryAfterMs(response) })
  if (status === 401 || status === 403) return new SyncError('FORBIDDEN', `${cause} Check the source's key.`)
  return new SyncError('FAILED', `${cause} Check the source's url and the table's path.`)
}

/** The vendor's HTTP API. */
export class Vendor {
  readonly #settings: FeedSourceSettings
  readonly #base: URL
  readonly #readSecret: SecretReader
  readonly #allowance: Allowance
  readonly #context: Context

  constructor(settings: FeedSourceSettings, readSecret: SecretReader, allowance: Allowance, context: Context) {
    this.#settings = settings
    this.#base = new URL(settings.url!)
    this.#base.pathname = this.#base.pathname.replace(/\/?$/, '/')
    this.#readSecret = readSecret
    this.#allowance = allowance
    this.#context = context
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

  /** An export may take hours, so the limit is on silence and not on the whole exchange. */
  async #exchange<T>(
    url: URL,
    read: (answer: Answer) => Promise<T>,
    { expected = [], etag }: { expected?: number[]; etag?: string },
  ): Promise<{ result: T } | URL> {
    const { key, timeout } = this.#settings
    const { signal } = this.#context
    // Exports often redirect to a storage service, which must not see the key.
    const isVendor = url.origin === this.#base.origin
    const token = key && isVendor ? (await this.#readSecret(key)).trim() : undefined
    if (token && /[^ -~]/.test(token))
      throw new SyncError('USAGE', "The source's key has a line break or another character that a header cannot carry.")
    const headers = {
      ...(token && { authorization: `Bearer ${token}` }),
      ...(etag && { 'if-none-match': etag }),
    }
    if (isVendor) await this.#allowance.take()
    const ending = new AbortController()
    const silence = setTimeout(() => ending.abort(new Error(`no answer for ${timeout / 1000} s`)), timeout)
    const broken = (error: unknown): never => {
      signal.throwIfAborted()
      const cause = ((error as Error).cause ?? error) as NodeJS.ErrnoException
      throw new SyncError('UNAVAILABLE', `Cannot fetch ${describeUrl(url)}: ${messageOf(cause) || cause.code}.`, {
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
      if (status !== 200 && !expected.includes(status)) throw refusal(url, response)
      return { result: await read({ status, etag: response.headers.get('etag') ?? undefined, body: chunks(response) }) }
    } finally {
      clearTimeout(silence)
      ending.abort()
    }
  }
}
