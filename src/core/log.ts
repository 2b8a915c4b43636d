type Write = (facts: object, message: string) => void

/** The part of pino that we use. Row values belong at `debug` only. */
export interface Log {
  debug: Write
  info: Write
  warn: Write
  error: Write
}

export const silentLog: Log = { debug() {}, info() {}, warn() {}, error() {} }
