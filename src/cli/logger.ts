import { type LoggerOptions, pino } from 'pino'
import { SyncError } from '../core/errors.js'
import type { Log } from '../core/log.js'
import { redact } from '../core/redaction.js'

const LEVELS = ['debug', 'info', 'warn', 'error', 'silent']

/** A terminal shows the message alone, so it must name its table. Names come from data, and may hold control codes. */
function readable({ msg, table, code, retryInMs }: Record<string, unknown>): string {
  const message = String(msg)
  const subject = typeof table === 'string' && !message.includes(table) ? `${table}: ` : ''
  const retry = typeof retryInMs === 'number' ? ` Trying again in ${(retryInMs / 1000).toFixed(1)} s.` : ''
  return `${subject}${message}${retry}${typeof code === 'string' ? ` [${code}]` : ''}`.replace(/\p{Cc}+/gu, ' ')
}

/** Logs to stderr: readable on a terminal, and JSON lines otherwise. */
export async function createLog(defaultLevel: 'info' | 'warn' | 'error'): Promise<Log> {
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
  const layout = { hideObject: level !== 'debug', translateTime: 'SYS:HH:MM:ss', messageFormat: readable }
  return pino(options, pretty({ ...layout, destination: 2, sync: true, colorize: process.stderr.hasColors() }))
}
