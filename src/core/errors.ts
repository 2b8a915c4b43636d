/** Passes by itself: the step is tried again. */
export const TRANSIENT = [
  'WRITE_CONFLICT',
  'COMMIT_UNKNOWN',
  'CAPACITY_PAUSED',
  'CAPACITY_THROTTLED',
  'TOKEN_EXPIRED',
  'UNAVAILABLE',
] as const

export type ErrorCode =
  | (typeof TRANSIENT)[number]
  // The command line, connector file or query is wrong.
  | 'USAGE'
  // The rest need a person. Raised for one table, they stop that table alone.
  | 'FORBIDDEN'
  | 'POSITION_OUT_OF_RANGE'
  | 'TOPIC_RECREATED'
  | 'OTHER_OWNER'
  | 'TABLE_MISSING'
  | 'TABLE_NOT_OURS'
  | 'TABLE_RENAMED'
  | 'PAUSED'
  | 'KEY_CHANGED'
  | 'SHAPING_CHANGED'
  | 'UNLIKE_TABLES'
  | 'TRUNCATE_UNORDERED'
  | 'TYPE_CONFLICT'
  | 'DEAD_LETTER_FLOOD'
  | 'UNSUPPORTED'
  | 'FAILED'

/** A failure fit to show: its message names the cause and the way out, and holds no row value. */
export class SyncError extends Error {
  readonly code: ErrorCode
  /** How long the other side asked us to wait. */
  readonly retryAfterMs: number | undefined

  constructor(code: ErrorCode, message: string, options: { cause?: unknown; retryAfterMs?: number } = {}) {
    super(message, { cause: options.cause })
    this.code = code
    this.retryAfterMs = options.retryAfterMs
  }
}

export function isTransient(error: unknown): error is SyncError {
  return error instanceof SyncError && (TRANSIENT as readonly ErrorCode[]).includes(error.code)
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error)
}

export function asSyncError(error: unknown): SyncError {
  return error instanceof SyncError ? error : new SyncError('FAILED', messageOf(error), { cause: error })
}

/** Whether a Node system call failed with one of these codes. */
export function hasSystemCode(error: unknown, ...codes: string[]): boolean {
  return codes.includes((error as NodeJS.ErrnoException | undefined)?.code ?? '')
}

/** A full disk is waited out, whether Node or DuckDB met it. Undefined for any other failure. */
export function diskFull(error: unknown): SyncError | undefined {
  if (error instanceof SyncError) return undefined
  const said =
    /^(?:\w+ Error: ).*(No space left on device|Disk quota exceeded|not enough space on the disk|max_temp_directory_size)/s
  if (!hasSystemCode(error, 'ENOSPC', 'EDQUOT') && !said.test(messageOf(error))) return undefined
  return new SyncError('UNAVAILABLE', `${messageOf(error).split('\n')[0]}. Free some disk space.`, { cause: error })
}
