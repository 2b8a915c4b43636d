// Tests run what is in dist/, so they refuse to start if src/ has changed since the last build.
import { readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

const root = fileURLToPath(new URL('../../', import.meta.url))
const changedAt = (path) => statSync(join(root, path), { throwIfNoEntry: false })?.mtimeMs ?? 0

const builtAt = changedAt('dist/bin/main.js')
const newer = readdirSync(join(root, 'src'), { recursive: true }).find((path) => changedAt(join('src', path)) > builtAt)
if (newer) throw new Error(`src/${newer} is newer than the build. Run npm run build, or keep npm run watch running.`)
