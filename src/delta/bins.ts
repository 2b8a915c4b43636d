import type { AddFile } from './actions.js'

const BIN_BYTES = 256 * 2 ** 20
const BIN_FILES = 200

/** Groups of files that each make one file of a good size, and are read together. Oldest first. */
export function binsOf(files: Iterable<AddFile>): AddFile[][] {
  const bins: AddFile[][] = []
  let bytes = Infinity
  for (const file of [...files].sort((a, b) => a.modificationTime - b.modificationTime)) {
    if ((bytes += file.size) <= BIN_BYTES && bins.at(-1)!.length < BIN_FILES) bins.at(-1)!.push(file)
    else {
      bins.push([file])
      bytes = file.size
    }
  }
  return bins
}
