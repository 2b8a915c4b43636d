import { homedir } from 'node:os'
import { resolve } from 'node:path'
import { z } from 'zod'
import { DAY_MS } from '../core/clock.js'

let baseFolder = '.'

/** Runs a parse in which `path` values are relative to `folder`. */
export function relativeTo<T>(folder: string, parse: () => T): T {
  baseFolder = folder
  return parse()
}

export const text = z.string().min(1)

export const path = text.transform((value) => resolve(baseFolder, value.replace(/^~(?=$|[/\\])/, homedir)))

export const httpUrl = z.url({ protocol: /^https?$/, error: 'expected an http or https URL' })

// A value that came from ${ENV} is text, whatever it spells.
export const flag = z.union([z.boolean(), z.stringbool()], { error: 'expected true or false' })

export function wholeNumber(least: number, most: number): z.ZodType<number, number | string> {
  const error = `expected a whole number from ${least} to ${most}`
  return z
    .union([z.number(), z.string().regex(/^\d+$/, error)], { error })
    .transform(Number)
    .refine((value) => Number.isInteger(value) && value >= least && value <= most, error)
}

function quantity(units: Record<string, number>, error: string): z.ZodType<number, string> {
  const pattern = new RegExp(`^(\\d+(?:\\.\\d+)?) ?(${Object.keys(units).join('|')})$`)
  return z
    .string({ error })
    .regex(pattern, error)
    .transform((value) => {
      const [, amount, unit] = pattern.exec(value)!
      return Math.round(Number(amount) * units[unit!]!)
    })
}

/** In milliseconds. */
export const duration = quantity(
  { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: DAY_MS },
  'expected a duration such as 500ms, 30s, 5m or 1h',
)

/** A duration that a timer can wait. */
export const interval = duration.refine((ms) => ms >= 10 && ms <= DAY_MS, 'expected a duration from 10ms to 1d')

/** In bytes. */
export const size = quantity(
  { kB: 1e3, MB: 1e6, GB: 1e9, KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30 },
  'expected a size such as 64MiB or 1GiB',
)

export const secret = z.union(
  [text, z.strictObject({ env: text }), z.strictObject({ file: path }), z.strictObject({ keyVault: httpUrl })],
  { error: 'expected text (quote it if it is all digits), { env: NAME }, { file: PATH } or { keyVault: SECRET_URL }' },
)

export type Secret = z.output<typeof secret>

/** Fetches a secret's current value, and guards it from logs. */
export type SecretReader = (secret: Secret) => Promise<string>
