// Bundles the command from what tsc wrote. It then starts sooner, and V8 can fold the decoders' imported constants.
import { chmodSync, readFileSync, writeFileSync } from 'node:fs'
import { isAbsolute } from 'node:path'
import { build } from 'rolldown'

/** What every command loads, from hundreds of files. */
const INLINED = ['commander', 'yaml', 'zod']

await build({
  input: 'dist/cli/main.js',
  platform: 'node',
  external: (id) => !id.startsWith('.') && !isAbsolute(id) && !INLINED.includes(id),
  optimization: { inlineConst: { mode: 'all', pass: 2 } },
  output: { dir: 'dist/bin', cleanDir: true },
})
chmodSync('dist/bin/main.js', 0o755)
const licences = INLINED.map((name) => `${name}\n\n${readFileSync(`node_modules/${name}/LICENSE`, 'utf8')}`)
writeFileSync('dist/bin/LICENSES.txt', licences.join('\n'))
