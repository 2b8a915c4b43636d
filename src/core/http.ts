import { messageOf, SyncError } from './errors.js'
import { guardSecret } from './redaction.js'

const TIMEOUT_MS = 30_000
const LONGEST_RETRY_AFTER_MS = 3_600_000

/** `fetch` itself says only "fetch failed". */
export function whyFetchFailed(error: unknown): string | undefined {
  const cause = ((error as Error).cause ?? error) as NodeJS.ErrnoException
  return messageOf(cause) || cause.code
}

/** Gives a whole exchange a deadline. `service` names the other side in the error if it does not answer. */
export async function exchange<T>(
  service: string,
  signal: AbortSignal | null | undefined,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const deadline = new AbortController()
  // AbortSignal.timeout can be collected before it fires when only AbortSignal.any holds it.
  setTimeout(() => deadline.abort(new Error(`no answer in ${TIMEOUT_MS / 1000} s`)), TIMEOUT_MS).unref()
  try {
    return await work(AbortSignal.any([deadline.signal, ...(signal ? [signal] : [])]))
  } catch (error) {
    signal?.throwIfAborted()
    const message = `Cannot reach ${service}: ${whyFetchFailed(deadline.signal.reason ?? error)}. Check the address and the network.`
    throw new SyncError('UNAVAILABLE', message, { cause: error })
  }
}

export const request = (service: string, url: URL | string, init: RequestInit = {}): Promise<Response> =>
  exchange(service, init.signal, (signal) => fetch(url, { ...init, signal }))

export const isTransientStatus = (status: number): boolean => status === 408 || status === 429 || status >= 500

export const retryAfterMs = ({ headers }: Pick<Response, 'headers'>): number | undefined =>
  waitAskedMs(headers.get('retry-after') ?? '')

/** Reads a `Retry-After`. */
export function waitAskedMs(value = ''): number | undefined {
  const ms = /^\d+$/.test(value) ? Number(value) * 1000 : Date.parse(value) - Date.now()
  return ms > 0 ? Math.min(ms, LONGEST_RETRY_AFTER_MS) : undefined
}

export const isLoopback = ({ hostname }: URL): boolean => /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname)

export const basicAuthorization = (username: string, password: string): string =>
  `Basic ${guardSecret(Buffer.from(`${username}:${password}`).toString('base64'))}`
