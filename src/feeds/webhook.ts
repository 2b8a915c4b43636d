import { type Context, withPatience } from '../core/context.js'
import { messageOf, SyncError } from '../core/errors.js'
import { request, retryAfterMs } from '../core/http.js'
import { redact } from '../core/redaction.js'
import { retry } from '../core/retry.js'

const PATIENCE_MS = 30_000

export interface Failure {
  /** Absent if the run failed before it came to a table. */
  table?: string
  error: SyncError
}

/** Tells a webhook of a failed run. `text` is what chat services show. A webhook that fails is only logged. */
export async function reportFailures(
  readUrl: () => Promise<string>,
  connector: string,
  failures: Failure[],
  context: Context,
): Promise<void> {
  const details = failures.map(({ table, error }) => ({ table, code: error.code, message: redact(error.message) }))
  const lines = details.map(({ table, message }) => (table ? `${table}: ${message}` : message))
  const body = JSON.stringify({
    text: [`The run of ${connector} failed.`, ...lines].join('\n'),
    connector,
    failures: details,
  })
  const call = async (): Promise<void> => {
    const response = await request('the onFailure webhook', await readUrl(), {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body,
      signal: context.signal,
    })
    await response.body?.cancel()
    if (response.ok) return
    const code = response.status === 429 || response.status >= 500 ? 'UNAVAILABLE' : 'FAILED'
    throw new SyncError(code, `The onFailure webhook answered ${response.status}.`, {
      retryAfterMs: retryAfterMs(response),
    })
  }
  await retry(withPatience(context, PATIENCE_MS), call).catch((error: unknown) =>
    context.log.error({}, `The failure was not reported. ${messageOf(error)}`),
  )
}
