export const DAY_MS = 86_400_000
export const DAY_MICROS = DAY_MS * 1000

export interface Clock {
  nowMs(): number
  /** For how long things take: it starts anywhere, and is never set back or forward. */
  steadyMs(): number
  /** Rejects with its reason when the signal aborts. */
  sleep(ms: number, signal?: AbortSignal): Promise<void>
}

/** Node's own promise of a timer makes an error, with a stack, for each that is cut short. */
function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted()
    const timer = setTimeout(() => {
      signal?.removeEventListener('abort', abort)
      resolve()
    }, ms)
    function abort(): void {
      clearTimeout(timer)
      reject(signal!.reason)
    }
    signal?.addEventListener('abort', abort, { once: true })
  })
}

export const systemClock: Clock = { nowMs: Date.now, steadyMs: () => performance.now(), sleep }
