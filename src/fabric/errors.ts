// The one place that says what a failure of Entra ID, the REST API, OneLake, Key Vault or the warehouse means.
import { type ErrorCode, messageOf, SyncError } from '../core/errors.js'
import { retryAfterMs } from '../core/http.js'
import { redact } from '../core/redaction.js'

export type Service = 'the Fabric API' | 'OneLake' | 'Key Vault'

export interface HttpReply {
  status: number
  headers: Headers
  /** Of a failure: its code and message, in whatever form they came. A paused capacity can answer with any status. */
  body: string
}

const LONGEST_QUOTE = 600
const PAUSED = /CapacityNotActive|\bcapacity (\S+ )?(is|has been) (currently )?(paused|inactive|not active)/i
const THROTTLED = /CapacityLimitExceeded|has exceeded its limits|rejected due to current capacity constraints/i
const EXPIRED = /TokenExpired|token (is|has) expired|lifetime validation failed/i

export const ROLE_REMEDY = 'Give this identity the Contributor role in the workspace, under Manage access.'
const TENANT_REMEDY =
  'A Fabric administrator must turn on the tenant setting "Service principals can call Fabric public APIs" for this identity.'
const COPY_REMEDY =
  "COPY INTO could not read the staged file. The identity named by copyAs needs the Contributor role in the staging lakehouse's workspace. If it has that, try copyAs: workspace-identity."
const FIREWALL_REMEDY =
  'Fabric redirects each login to another host, so a firewall must open port 1433 to the Sql and PowerBI service tags.'
const REFUSAL_REMEDIES: Record<Service, string> = {
  'the Fabric API': ROLE_REMEDY,
  OneLake: `${ROLE_REMEDY} The tenant setting "Users can access data stored in OneLake with apps external to Fabric" must be on too.`,
  'Key Vault': 'Give this identity the Key Vault Secrets User role on the vault.',
}

const withoutValues = (said: string): string => said.replace(/(value:? )['"].*['"]/gis, '$1(withheld)')

/** The other side's words, less any secret, token or row value, as one sentence. */
function quote(said: string): string {
  const safe = redact(withoutValues(said))
    .replace(/eyJ[\w-]+\.[\w-]+\.[\w-]*/g, '***')
    .replace(/\s+/g, ' ')
  return `${safe.trim().slice(0, LONGEST_QUOTE).replace(/\.$/, '')}.`
}

/** What any of Fabric's services may say, whatever status or number it comes with. */
function commonError(said: string, options: ErrorOptions & { retryAfterMs?: number }): SyncError | undefined {
  if (PAUSED.test(said)) {
    const message = 'The Fabric capacity is paused. Nothing is lost: resume it in the Azure portal, and work goes on.'
    return new SyncError('CAPACITY_PAUSED', message, options)
  }
  if (THROTTLED.test(said)) {
    const message =
      'The Fabric capacity has exceeded its limits and is refusing work. Nothing is lost. If this lasts, raise batch.every or the size of the capacity.'
    return new SyncError('CAPACITY_THROTTLED', message, options)
  }
  return EXPIRED.test(said)
    ? new SyncError('TOKEN_EXPIRED', 'The access token expired, and is renewed.', options)
    : undefined
}

/** Without the JSON or XML round them. */
function wordsOf(body: string): string {
  const parts = body.matchAll(/"(?:errorCode|code|message)"\s*:\s*"((?:[^"\\]|\\.)*)"|<(?:Code|Message)>([^<]*)/g)
  return [...parts].map(([, json, xml]) => json ?? xml).join(': ') || body
}

/**
 * `doing` completes "Asked to". What `hasWorked` before is waited for when it is refused: how OneLake words an expired
 * token or a paused capacity is not documented.
 */
export function httpError(
  service: Service,
  doing: string,
  { status, headers, body }: HttpReply,
  hasWorked = false,
): SyncError {
  const options = { retryAfterMs: retryAfterMs({ headers }) }
  const common = commonError(body, options)
  if (common) return common
  const failed = (code: ErrorCode, remedy = ''): SyncError =>
    new SyncError(
      code,
      `Asked to ${doing}, ${service} answered ${quote(`${status} ${wordsOf(body)}`)} ${remedy}`.trim(),
      options,
    )
  if (status === 429 || status === 430) return failed('CAPACITY_THROTTLED')
  if (status === 408 || status >= 500) return failed('UNAVAILABLE')
  const remedy = status === 401 && service === 'the Fabric API' ? TENANT_REMEDY : REFUSAL_REMEDIES[service]
  if (hasWorked && status === 401) return failed('TOKEN_EXPIRED', `If this lasts: ${remedy}`)
  if (hasWorked && service === 'OneLake' && (status === 403 || status === 404))
    return failed('UNAVAILABLE', `Is the capacity paused? If not: ${remedy}`)
  if (status === 401 || status === 403) return failed('FORBIDDEN', remedy)
  return failed('FAILED', status === 404 ? 'Check the name, and that this identity has access to it.' : '')
}

export const unreachable = (what: string, cause: unknown, hint = ''): SyncError =>
  new SyncError(
    'UNAVAILABLE',
    `Cannot reach ${what}: ${quote(messageOf(cause))} Check the address and the network. ${hint}`.trim(),
    {
      cause,
    },
  )

const SIGN_IN_REMEDIES: [RegExp, string][] = [
  [/AADSTS7000215/, "Set identity.clientSecret to the secret's value, not its ID."],
  [/AADSTS7000222/, 'Make a new client secret in the app registration.'],
  [/AADSTS700016/, 'Check identity.clientId and identity.tenantId.'],
  [/AADSTS90002|AADSTS900023/, 'Check identity.tenantId.'],
  [/ChainedTokenCredential/, 'Set identity in the connector file, or run az login.'],
]
const SIGN_IN_OUTAGE =
  /network_error|post_request_failed|endpoints_resolution_error|temporarily_unavailable|server_error|no answer/

/** An identity that `hasWorked` is waited for: its secret may be in the middle of a rotation. */
export function signInError(cause: unknown, hasWorked: boolean): SyncError {
  if (cause instanceof SyncError) return cause
  const said = messageOf(cause)
  const known = SIGN_IN_REMEDIES.find(([pattern]) => pattern.test(said))?.[1]
  const isOutage = !known && SIGN_IN_OUTAGE.test(said)
  const remedy =
    known ?? (isOutage ? 'Check the network, and identity.tenantId.' : 'Check identity in the connector file.')
  const message = `Cannot sign in to Microsoft Entra ID: ${quote(said)} ${remedy}`
  return new SyncError(hasWorked || isOutage ? 'UNAVAILABLE' : 'FORBIDDEN', message, { cause })
}

interface DriverError extends Error {
  code?: string
  number?: number
  class?: number
  errors?: DriverError[]
  precedingErrors?: DriverError[]
  originalError?: DriverError
}

/** The number under which our own T-SQL refuses to go on, in words fit to show. */
export const OWN_REFUSAL = 51_000
/** COPY INTO could not read its file, for a reason that may pass. */
const COPY_FAILED = new Set([13840])
const CONFLICTS = new Set([24556, 24706, 3960, 3961, 1205, 1222])
const REFUSALS = new Set([229, 230, 262, 297, 300, 368, 916, 1088, 2760, 15247])
const OUTAGES = new Set([233, 596, 3971, 4060, 6005, 10928, 10929, 24804, 40197, 40501, 40613, 49918, 49919, 49920])
/** From here up, the fault is the server's and not the statement's. */
const SERVER_SEVERITY = 17
const UNREADABLE_FILE =
  /cannot be (listed|opened)|could not be opened|access is denied|access token couldn't be fetched/i

/** The drivers wrap errors, and give only the last of several. */
function unwrap(error: DriverError): DriverError[] {
  const inner = [...(error.errors ?? []), ...(error.originalError ? [error.originalError] : [])]
  return [...(error.precedingErrors ?? []).flatMap(unwrap), error, ...inner.flatMap(unwrap)]
}

/** Errors at login have no number, so some are known by their words. */
export function sqlError(cause: unknown, { committing = false } = {}): SyncError {
  const errors = unwrap(cause as DriverError)
  const ours = errors.find((error) => error instanceof SyncError)
  if (ours) return ours
  const said = [...new Set(errors.map(({ message }) => withoutValues(message)))].join(' ')
  const common = commonError(said, { cause })
  if (common) return common

  const numbered = errors.filter(({ number }) => typeof number === 'number')
  const has = (numbers: Set<number>): boolean => numbered.some(({ number }) => numbers.has(number!))
  const failed = (code: ErrorCode, remedy = ''): SyncError =>
    new SyncError(
      code,
      `The warehouse answered${numbered[0] ? ` with error ${numbered[0].number}` : ''}: ${quote(said)} ${remedy}`.trim(),
      { cause },
    )
  const refusal = numbered.find(({ number }) => number === OWN_REFUSAL)
  if (refusal) return new SyncError('FORBIDDEN', refusal.message, { cause })
  if (has(CONFLICTS)) return failed('WRITE_CONFLICT')
  if (committing) {
    const message = `No answer came to a COMMIT: ${quote(said)} The checkpoint will show whether it went through.`
    return new SyncError('COMMIT_UNKNOWN', message, { cause })
  }
  // The API has just shown this identity the warehouse, and a new one refuses logins for a while.
  if (errors.some(({ code }) => code === 'ELOGIN')) return failed('UNAVAILABLE', `If this lasts: ${ROLE_REMEDY}`)
  if (!numbered.length) return unreachable('the warehouse on its SQL port', new Error(said, { cause }), FIREWALL_REMEDY)
  if (has(COPY_FAILED)) return failed('UNAVAILABLE', `If this lasts: ${COPY_REMEDY}`)
  if (has(REFUSALS)) return failed('FORBIDDEN', ROLE_REMEDY)
  if (UNREADABLE_FILE.test(said)) return failed('FORBIDDEN', COPY_REMEDY)
  if (has(OUTAGES) || numbered.some((error) => (error.class ?? 0) >= SERVER_SEVERITY)) return failed('UNAVAILABLE')
  return failed('FAILED')
}
