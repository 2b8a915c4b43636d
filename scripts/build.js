// Compiles src/ into dist/, and bundles the command. It then starts sooner, and V8 can fold the decoders' constants.
import { spawnSync } from 'node:child_process'
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { isAbsolute, join } from 'node:path'
import { build } from 'rolldown'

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

const { status } = spawnSync(process.execPath, ['node_modules/typescript/bin/tsc'], { stdio: 'inherit' })
if (status !== 0) process.exit(1)

// tsc leaves behind what it made of a file that has since been moved or deleted.
for (const path of readdirSync('dist', { recursive: true }).toReversed()) {
  const source = join('src', path.replace(/\.(d\.ts|js|js\.map)$/, '.ts'))
  if (!existsSync(source)) rmSync(join('dist', path), { recursive: true })
}

// One file reaches another's names through getters, so all that a record passes through goes into one.
const groups = [
  { name: 'start', tags: ['$initial'], test: /dist[\\/]core/ },
  { name: 'records', test: /dist[\\/](pipeline[\\/](batcher|order)|changes[\\/]change-reader)/ },
]
await build({ ...options, input: { cli: 'dist/cli/main.js' }, output: { ...output, codeSplitting: { groups } } })
for (const worker of ['dist/sources/kafka/wire/socket-worker.js', 'dist/shaping/hash-worker.js'])
  await build({ ...options, input: worker, output })
await build({ ...options, external: () => true, input: { main: 'dist/cli/launch.js' }, output })
chmodSync(join(FOLDER, 'main.js'), 0o755)
writeFileSync(join(FOLDER, 'package.json'), '{ "type": "commonjs" }\n')

function licenceOf(name) {
  const folder = join('node_modules', name)
  const file = readdirSync(folder).find((each) => /^license/i.test(each))
  return `${name}\n\n${readFileSync(join(folder, file), 'utf8')}`
}
writeFileSync(join(FOLDER, 'LICENSES.txt'), INLINED.map(licenceOf).join('\n'))
