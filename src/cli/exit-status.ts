/** A command that ends with another status than `done`, and does not throw, sets `process.exitCode`. */
export const EXIT = { done: 0, failed: 1, usage: 2, deadLetters: 3 } as const
