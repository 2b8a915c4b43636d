// Bundles the command from what tsc wrote. It then starts sooner, and V8 can fold the decoders' imported constants.
import { chmodSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, isAbsolute, join } from 'node:path'
import { setFlagsFromString } from 'node:v8'
import { build } from 'rolldown'
import { bytecodeOf, compile } from '#src/cli/compiled-code.js'

const FOLDER = 'dist/bin'
const INLINED = [
  // These load hundreds of files.
  ['@duckdb/node-api', 'commander', 'kafkajs', 'yaml', 'zod'],
  ['prom-client', '@opentelemetry/api', 'tdigest', 'bintrees'],
  // These come only as ES modules.
  ['croner', 'p-limit', 'yocto-queue', 'zstddec'],
].flat()

const options = {
  platform: 'node',
  external: (id) => !id.startsWith('.') && !isAbsolute(id) && !INLINED.some((name) => `${id}/`.startsWith(`${name}/`)),
  optimization: { inlineConst: { mode: 'all', pass: 2 } },
}
const output = { dir: FOLDER, format: 'cjs', strict: true, dynamicImportInCjs: false }

const { output: chunks } = await build({
  ...options,
  input: { cli: 'dist/cli/main.js', 'socket-worker': 'dist/sources/kafka/wire/socket-worker.js' },
  output: { ...output, cleanDir: true },
})
await build({ ...options, input: { main: 'dist/cli/launch.js' }, output })
chmodSync(join(FOLDER, 'main.js'), 0o755)
writeFileSync(join(FOLDER, 'package.json'), '{ "type": "commonjs" }\n')

for (const { fileName } of chunks) {
  const file = join(FOLDER, fileName)
  // V8 compiles a function only when it is called, and refuses bytecode that was saved under other flags.
  setFlagsFromString('--no-lazy')
  const script = compile(file)
  setFlagsFromString('--lazy')
  mkdirSync(dirname(bytecodeOf(file)), { recursive: true })
  writeFileSync(bytecodeOf(file), script.createCachedData())
}

function licenceOf(name) {
  const folder = join('node_modules', name)
  const file = readdirSync(folder).find((each) => /^license/i.test(each))
  return `${name}\n\n${readFileSync(join(folder, file), 'utf8')}`
}
writeFileSync(join(FOLDER, 'LICENSES.txt'), INLINED.map(licenceOf).join('\n'))
