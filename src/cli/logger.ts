import { type LoggerOptions, pino } from 'pino'
import { SyncError } from '../core/errors.js'
import type { Log } from '../core/log.js'
import { redact } from '../core/redaction.js'

const LEVELS = ['debug', 'info', 'warn', 'error', 'silent']

/** Logs to stderr: readable on a terminal, and JSON lines otherwise. */
export async function createLog(defaultLevel: 'info' | 'warn'): Promise<Log> {
  const level = process.env.LOG_LEVEL?.toLowerCase() || defaultLevel
  if (!LEVELS.includes(level)) throw new SyncError('USAGE', `LOG_LEVEL: expected one of ${LEVELS.join(', ')}.`)
  const options: LoggerOptions = {
    level,
    base: undefined,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (label) => ({ level: label }) },
    hooks: { streamWrite: redact },
  }
  if (!process.stderr.isTTY) return pino(options, process.stderr)
  const { default: pretty } = await import('pino-pretty')
  return pino(options, pretty({ destination: 2, sync: true, hideObject: true, translateTime: 'SYS:HH:MM:ss' }))
}
