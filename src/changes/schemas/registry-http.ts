import type { IncomingMessage } from 'node:http'
import { text } from 'node:stream/consumers'
import redirects from 'follow-redirects'
import { waitAskedMs } from '../../core/http.js'

export interface Reply {
  status: number
  ok: boolean
  text: string
  retryAfterMs: number | undefined
}

/**
 * Not `fetch`, whose streams detach an ArrayBuffer. V8 then checks for that at every access to any typed array, which
 * slows a whole load by 7%. The `secret` headers do not follow a redirect to another host.
 */
export async function get(
  url: URL,
  accept: string,
  secret: Record<string, string>,
  signal: AbortSignal,
): Promise<Reply> {
  const options = { headers: { accept, ...secret }, sensitiveHeaders: Object.keys(secret), signal }
  const response = await new Promise<IncomingMessage>((resolve, reject) =>
    redirects[url.protocol === 'https:' ? 'https' : 'http'].get(url, options, resolve).on('error', reject),
  )
  const { statusCode: status = 0, headers } = response
  return { status, ok: status < 300, text: await text(response), retryAfterMs: waitAskedMs(headers['retry-after']) }
}
