import type { ExitStatus } from './exit-status.js'

export const FILE = ['<file>', 'connector file'] as const

export function exit(status: ExitStatus): void {
  // A pipe may still be taking the output.
  process.stdout.write('', () => process.stderr.write('', () => process.exit(status)))
}

/** A command's code is loaded only when it runs, so that `--help` answers at once. */
export function lazy<Arguments extends unknown[]>(
  load: () => Promise<(...args: Arguments) => Promise<ExitStatus>>,
): (...args: Arguments) => Promise<void> {
  return async (...args) => exit(await (await load())(...args))
}
