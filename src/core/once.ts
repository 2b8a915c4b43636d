/** Runs `work` when it is first asked for and shares the result. A failure is forgotten, so that a retry runs it again. */
export function onceItWorks<T>(work: () => Promise<T>): () => Promise<T> {
  let result: Promise<T> | undefined
  return () =>
    (result ??= work().catch((error: unknown) => {
      result = undefined
      throw error
    }))
}
