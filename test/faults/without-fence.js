// Preloaded into a process, this takes the fence out of the code as it is loaded.
import fs from 'node:fs'

const EDITS = [
  [/function continuesFrom\(.*\) \{/, '$& return true;'],
  [/ WHERE version = \$\{version\}/, ''],
]

// The test that uses this fails if the edits no longer apply, since the fence then holds.
const { readFileSync } = fs
fs.readFileSync = (file, ...rest) => {
  const content = readFileSync(file, ...rest)
  const isBundled = /\/dist\/bin\/[^/]+\.js$/.test(file) && typeof content === 'string'
  return isBundled ? EDITS.reduce((source, edit) => source.replace(...edit), content) : content
}
