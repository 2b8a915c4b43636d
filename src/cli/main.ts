import { createRequire } from 'node:module'
import { availableParallelism } from 'node:os'
import { Command, CommanderError } from 'commander'
import { asSyncError } from '../core/errors.js'
import { redact } from '../core/redaction.js'
import { COMMANDS } from './command-list.js'
import { EXIT } from './exit-status.js'

const { version, description } = createRequire(import.meta.url)('../../package.json') as Record<string, string>

// DuckDB's allocator reads this when it loads. By default it keeps freed memory apart for each core and for each size,
// for two seconds, which adds a third to the process's peak.
const arenas = Math.ceil(availableParallelism() / 8)
process.env.DUCKDB_JE_MALLOC_CONF ??= `narenas:${arenas},lg_extent_max_active_fit:30,dirty_decay_ms:300,muzzy_decay_ms:0`

function exit(status: number): void {
  // A pipe may still be taking the output.
  process.stdout.write('', () => process.stderr.write('', () => process.exit(status)))
}

function fail(error: unknown): void {
  if (error instanceof CommanderError) return exit(error.exitCode ? EXIT.usage : EXIT.done)
  const { code, message, cause } = asSyncError(error)
  const detail = process.env.LOG_LEVEL === 'debug' && cause instanceof Error ? `\n${cause.stack}` : ''
  process.stderr.write(`${redact(`error: ${message}${detail}`)}\n`)
  exit(code === 'USAGE' ? EXIT.usage : EXIT.failed)
}

async function main(): Promise<void> {
  const program = new Command('onelake-sync').description(description!).version(version!).exitOverride()
  const named = process.argv.slice(2).find((word) => word !== 'help' && !word.startsWith('-'))
  for (const [name, summary, load] of COMMANDS) {
    const command = program.command(name).description(summary)
    if (name === named) (await load()).define(command)
  }
  await program.parseAsync()
  exit(Number(process.exitCode ?? EXIT.done))
}

process.on('uncaughtException', fail)
// Commands learn of a closed pipe from the write that failed.
process.stdout.on('error', () => {})
// The terminal may be gone, while the work goes on.
process.stderr.on('error', () => {})
void main().catch(fail)
