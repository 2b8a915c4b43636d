import { z } from 'zod'
import { type ColumnType, decimalType } from '../core/column-types.js'
import { type Declaration, ENVELOPE_SETTINGS, MODES } from '../core/table.js'
import { feedTableOptions } from './feed.js'
import { shapingOptions } from './shaping.js'
import { flag, interval, text, wholeNumber } from './values.js'

const plain = (kind: 'text' | 'int' | 'bigint' | 'double' | 'boolean' | 'binary'): Declaration => ({ type: { kind } })
const TIME: ColumnType = { kind: 'time' }
const TIMESTAMP: ColumnType = { kind: 'timestamp' }

const NAMED_TYPES = new Map<string, Declaration>([
  ...(['text', 'int', 'bigint', 'double', 'boolean', 'binary'] as const).map((kind) => [kind, plain(kind)] as const),
  ['date', { type: { kind: 'date' }, unit: 'days' }],
  ['time-millis', { type: TIME, unit: 'millis' }],
  ['time-micros', { type: TIME, unit: 'micros' }],
  ['timestamp-millis', { type: TIMESTAMP, unit: 'millis' }],
  ['timestamp-micros', { type: TIMESTAMP, unit: 'micros' }],
  ['timestamp-nanos', { type: TIMESTAMP, unit: 'nanos' }],
])

function parseDeclaration(spelling: string): Declaration | undefined {
  const name = spelling.toLowerCase().replaceAll(' ', '')
  const decimal = /^decimal(-base64)?\((\d{1,4}),(\d{1,4})\)$/.exec(name)
  if (!decimal) return NAMED_TYPES.get(name)
  const [precision, scale] = [Number(decimal[2]), Number(decimal[3])]
  if (precision < 1 || scale > precision) return undefined
  return { type: decimalType(precision, scale), ...(decimal[1] && { bytesScale: scale }) }
}

const declaration = z.string().transform((spelling, context) => {
  const parsed = parseDeclaration(spelling)
  if (parsed) return parsed
  const names = [...NAMED_TYPES.keys(), 'decimal(p,s)', 'decimal-base64(p,s)'].join(', ')
  const hint = spelling.includes('(') && !spelling.includes(')') ? '; inside { } quote it: "decimal(18,2)"' : ''
  context.addIssue(`expected one of ${names}${hint}`)
  return z.NEVER
})

export const maxRecords = wholeNumber(1, 10_000_000)

const tableOptions = {
  key: z.array(text).min(1).optional().describe("Columns that identify a row; by default the Kafka key's fields"),
  mode: z.enum(MODES).optional(),
  columns: z.record(z.string(), declaration).optional().describe('Types for input that has no schema'),
  ...shapingOptions,
  adopt: flag.optional().describe('Load into a table that you made, keeping its types'),
  onSnapshot: z
    .enum(['keep', 'replace'])
    .optional()
    .describe('replace deletes the rows that a later full snapshot did not bring'),
  routeBy: text
    .optional()
    .describe('source.table, a field or header.NAME: each of its values fills a table of its own'),
  envelope: z
    .enum(ENVELOPE_SETTINGS)
    .optional()
    .describe("Whether records are Debezium's envelopes; by default their shape says"),
  placeholder: text
    .regex(/^(?!hex:)|^hex:([\da-fA-F]{2})+$/, 'expected text, or hex: and pairs of hex digits')
    .optional()
    .describe("Debezium's unavailable.value.placeholder, if you changed it"),
  every: interval.optional(),
  maxRecords: maxRecords.optional(),
  ...feedTableOptions,
}

export const table = z.strictObject({
  name: text.optional().describe('schema.table; by default dbo.<last part of the topic>'),
  ...tableOptions,
})

export const tableDefaults = z.strictObject({
  name: text
    .refine((template) => /\{(topic|table|route)\}/.test(template), 'expected a template with {table} or {topic}')
    .refine(
      (template) => !/[{}]/.test(template.replace(/\{(topic|database|schema|table|route)\}/g, '')),
      'expected only {topic}, {database}, {schema}, {table} and {route} in braces',
    )
    .optional(),
  ...tableOptions,
})
