import { createRequire } from 'node:module'
import { availableParallelism } from 'node:os'
import { Command, CommanderError } from 'commander'
import { asSyncError } from '../core/errors.js'
import { redact } from '../core/redaction.js'
import { exit } from './action.js'
import { defineCheck } from './definitions/check.js'
import { defineLoading } from './definitions/loading.js'
import { defineReading } from './definitions/reading.js'
import { defineRecovery } from './definitions/recovery.js'
import { defineStatus } from './definitions/status.js'
import { EXIT } from './exit-status.js'

const { version, description } = createRequire(import.meta.url)('../../package.json') as Record<string, string>

// DuckDB's allocator reads this when it loads. By default it keeps freed memory apart for each core and for each size,
// for two seconds, which adds a third to the process's peak.
const arenas = Math.ceil(availableParallelism() / 8)
process.env.DUCKDB_JE_MALLOC_CONF ??= `narenas:${arenas},lg_extent_max_active_fit:30,dirty_decay_ms:300,muzzy_decay_ms:0`

function fail(error: unknown): void {
  if (error instanceof CommanderError) return exit(error.exitCode ? EXIT.usage : EXIT.done)
  const { code, message, cause } = asSyncError(error)
  const detail = process.env.LOG_LEVEL === 'debug' && cause instanceof Error ? `\n${cause.stack}` : ''
  process.stderr.write(`${redact(`error: ${message}${detail}`)}\n`)
  exit(code === 'USAGE' ? EXIT.usage : EXIT.failed)
}

const program = new Command('onelake-sync').description(description!).version(version!).exitOverride()
for (const define of [defineLoading, defineCheck, defineStatus, defineReading, defineRecovery]) define(program)

process.on('uncaughtException', fail)
// Commands learn of a closed pipe from the write that failed.
process.stdout.on('error', () => {})
void program.parseAsync().catch(fail)
