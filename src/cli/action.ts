import type { ExitStatus } from './exit-status.js'

export const FILE = ['<file>', 'connector file'] as const
export const TABLE = ['<table>', 'the table, or its topic'] as const
export const TABLES = ['[tables...]', 'tables or their topics; by default all'] as const

export function exit(status: ExitStatus): void {
  // A pipe may still be taking the output.
  process.stdout.write('', () => process.stderr.write('', () => process.exit(status)))
}

/** Ends the process with the status that the command returns. */
export function exiting<Arguments extends unknown[]>(
  command: (...args: Arguments) => Promise<ExitStatus>,
): (...args: Arguments) => Promise<void> {
  return async (...args) => exit(await command(...args))
}
