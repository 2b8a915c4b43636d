import { createRequire } from 'node:module'
import type { LoggerOptions } from 'pino'
import { SyncError } from '../core/errors.js'
import type { Log } from '../core/log.js'
import { redact } from '../core/redaction.js'

const LEVELS = ['debug', 'info', 'warn', 'error', 'silent']
const require = createRequire(import.meta.url)

/** A terminal shows the message alone, so it must name its table. Names come from data, and may hold control codes. */
function readable({ msg, table, code, retryInMs }: Record<string, unknown>): string {
  const message = String(msg)
  const subject = typeof table === 'string' && !message.includes(table) ? `${table}: ` : ''
  const retry = typeof retryInMs === 'number' ? ` Trying again in ${(retryInMs / 1000).toFixed(1)} s.` : ''
  return `${subject}${message}${retry}${typeof code === 'string' ? ` [${code}]` : ''}`.replace(/\p{Cc}+/gu, ' ')
}

function openPino(level: string): Log {
  const pino = require('pino') as typeof import('pino').pino
  const options: LoggerOptions = {
    level,
    base: undefined,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (label) => ({ level: label }) },
    hooks: { streamWrite: redact },
  }
  if (!process.stderr.isTTY) return pino(options, process.stderr)
  const { build } = require('pino-pretty') as typeof import('pino-pretty')
  const layout = { hideObject: level !== 'debug', translateTime: 'SYS:HH:MM:ss', messageFormat: readable }
  return pino(options, build({ ...layout, destination: 2, sync: true, colorize: process.stderr.hasColors() }))
}

/** Logs to stderr: readable on a terminal, and JSON lines otherwise. Most commands log nothing, and never load pino. */
export function createLog(defaultLevel: 'info' | 'warn' | 'error'): Log {
  const least = process.env.LOG_LEVEL?.toLowerCase() || defaultLevel
  if (!LEVELS.includes(least)) throw new SyncError('USAGE', `LOG_LEVEL: expected one of ${LEVELS.join(', ')}.`)
  let log: Log | undefined
  const at = (level: keyof Log): Log[keyof Log] =>
    LEVELS.indexOf(level) < LEVELS.indexOf(least)
      ? () => {}
      : (facts, message) => (log ??= openPino(least))[level](facts, message)
  return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') }
}
