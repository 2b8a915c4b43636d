import { SyncError } from '../core/errors.js'

/** Resolves once stdout has taken the text, and rejects if its reader has gone. */
export function print(text: string | Uint8Array): Promise<void> {
  return new Promise((resolve, reject) =>
    process.stdout.write(text, (cause) =>
      cause
        ? reject(new SyncError('FAILED', 'The output was closed before all of it was written.', { cause }))
        : resolve(),
    ),
  )
}

export const printLine = (text = ''): Promise<void> => print(`${text}\n`)

/** Aligned columns under a header. Control characters are escaped, since a terminal would obey them. */
export function formatTable(header: string[], rows: (string | number)[][]): string {
  const escape = (character: string): string => `\\x${character.charCodeAt(0).toString(16).padStart(2, '0')}`
  const cells = [header, ...rows].map((row) => row.map((cell) => String(cell).replace(/\p{Cc}/gu, escape)))
  const widths = header.map((_, column) => cells.reduce((widest, row) => Math.max(widest, row[column]!.length), 0))
  return cells
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths[column]!))
        .join('  ')
        .trimEnd(),
    )
    .join('\n')
}
