import { setTimeout } from 'node:timers/promises'

export interface Clock {
  nowMs(): number
  /** Rejects with its reason when the signal aborts. */
  sleep(ms: number, signal?: AbortSignal): Promise<void>
}

export const systemClock: Clock = {
  nowMs: Date.now,
  sleep: (ms, signal) => setTimeout(ms, undefined, { signal }).catch(() => signal!.throwIfAborted()),
}
