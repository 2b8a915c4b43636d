/** Runs `work` when it is first asked for and shares the result. A failure is forgotten, so that a retry runs it again. */
export function onceItWorks<T>(work: () => Promise<T>): () => Promise<T> {
  let result: Promise<T> | undefined
  return () =>
    (result ??= work().catch((error: unknown) => {
      result = undefined
      throw error
    }))
}

/** The value under a key, which is made when it is first asked for. */
export function getOrAdd<Key, Value>(known: Map<Key, Value>, key: Key, make: () => NoInfer<Value>): Value {
  if (!known.has(key)) known.set(key, make())
  return known.get(key)!
}

/** Work in the background that is asked for more often than it need be done. */
export interface Coalescer {
  /** One run serves all the requests that came before it began. */
  request(): void
  settled(): Promise<void>
}

/** Each run first waits for `gather`. Neither may throw. */
export function coalesce(work: () => Promise<void>, gather?: () => Promise<void>): Coalescer {
  let [runs, isQueued] = [Promise.resolve(), false]
  async function run(): Promise<void> {
    await gather?.()
    isQueued = false
    await work()
  }
  return {
    request() {
      if (!isQueued) runs = runs.then(run)
      isQueued = true
    },
    settled: () => runs,
  }
}
