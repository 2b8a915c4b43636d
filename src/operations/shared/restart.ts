import type { Ledger } from '../../core/checkpoint.js'

/** Fences whatever instances have read, for a command that keeps the rows. A delete that waits for its create still counts. */
export function restartKeepingRows({ keyChange, reset }: Ledger = {}, id: string): Ledger {
  return { reset: id, ...(keyChange && keyChange.reset === reset && { keyChange: { ...keyChange, reset: id } }) }
}
