import { type ColumnType, decimalType, MAX_PRECISION, NUMERIC_TEXT, TEXT } from '../../core/column-types.js'
import type { Declaration, TimeUnit } from '../../core/table.js'
import type { Value } from '../values/value.js'
import {
  avroBigDecimal,
  avroDuration,
  bits,
  exactNumber,
  fixedUuid,
  structured,
  variableScaleDecimal,
} from './refinements.js'
import { present, type Shape, type ShapeKind } from './shape.js'

/** A source type: its column type, and how its values are encoded. */
export interface Encoding extends Declaration {
  /** Turns a rare type's value into an ordinary one. Undefined where it is not of that type. */
  refine?: (value: Value, shape: Shape) => Value | undefined
}

/** Whether its values mean nothing without their schema. */
export function isEncoded({ refine, unit, bytesScale }: Encoding): boolean {
  return refine !== undefined || unit !== undefined || bytesScale !== undefined
}

const moment = (kind: 'date' | 'time' | 'timestamp', unit?: TimeUnit): Encoding => ({ type: { kind }, unit })
const calendar = (kind: 'date' | 'time' | 'timestamp'): Encoding => ({
  type: { kind },
  refine: (value) => structured(value, kind),
})

function decimal({ parameters }: Shape): Encoding {
  const scale = Number(parameters?.scale ?? 0)
  const declared = Number(parameters?.['connect.decimal.precision'])
  if (!Number.isInteger(scale)) return { type: TEXT }
  // Oracle's scale may be negative, or greater than the precision.
  const precision = Number.isInteger(declared) && declared > 0 ? declared - Math.min(scale, 0) : MAX_PRECISION
  return { type: decimalType(Math.max(precision, scale), Math.max(scale, 0)), bytesScale: scale }
}

const CONNECT = 'org.apache.kafka.connect.data.'
const TIME = 'io.debezium.time.'
const DATA = 'io.debezium.data.'

/** Semantic types. Any other keeps its plain type: Json, Uuid, Enum and Interval are text, Year is an int, and so on. */
const BY_MEANING = new Map<string, Encoding | ((shape: Shape) => Encoding)>([
  [`${CONNECT}Decimal`, decimal],
  [`${CONNECT}Date`, moment('date', 'days')],
  [`${CONNECT}Time`, moment('time', 'millis')],
  [`${CONNECT}Timestamp`, moment('timestamp', 'millis')],
  [`${TIME}Date`, moment('date', 'days')],
  [`${TIME}Time`, moment('time', 'millis')],
  [`${TIME}MicroTime`, moment('time', 'micros')],
  [`${TIME}NanoTime`, moment('time', 'nanos')],
  [`${TIME}Timestamp`, moment('timestamp', 'millis')],
  [`${TIME}MicroTimestamp`, moment('timestamp', 'micros')],
  [`${TIME}NanoTimestamp`, moment('timestamp', 'nanos')],
  [`${TIME}ZonedTime`, moment('time')],
  [`${TIME}ZonedTimestamp`, moment('timestamp')],
  [`${TIME}IsoDate`, moment('date')],
  [`${TIME}IsoTime`, moment('time')],
  [`${TIME}IsoTimestamp`, moment('timestamp')],
  [`${TIME}StructuredDate`, calendar('date')],
  [`${TIME}StructuredTime`, calendar('time')],
  [`${TIME}StructuredZonedTime`, calendar('time')],
  [`${TIME}StructuredTimestamp`, calendar('timestamp')],
  [`${TIME}StructuredZonedTimestamp`, calendar('timestamp')],
  [`${DATA}VariableScaleDecimal`, { type: NUMERIC_TEXT, refine: variableScaleDecimal }],
  [`${DATA}Bits`, { type: TEXT, refine: bits }],
  ['google.protobuf.Timestamp', moment('timestamp', 'micros')],
  ['google.type.Date', moment('date', 'days')],
  ['google.type.TimeOfDay', moment('time', 'micros')],
  ['google.type.Decimal', { type: NUMERIC_TEXT, refine: exactNumber }],
  ['confluent.type.Decimal', { type: NUMERIC_TEXT, refine: exactNumber }],
  ['avro.decimal', decimal],
  ['avro.big-decimal', { type: NUMERIC_TEXT, refine: avroBigDecimal }],
  ['avro.date', moment('date', 'days')],
  ['avro.time-millis', moment('time', 'millis')],
  ['avro.time-micros', moment('time', 'micros')],
  ...(['millis', 'micros', 'nanos'] as const).flatMap((unit) =>
    ['', 'local-'].map((local) => [`avro.${local}timestamp-${unit}`, moment('timestamp', unit)] as const),
  ),
  ['avro.duration', { type: TEXT, refine: avroDuration }],
  ['avro.uuid', ({ kind }) => ({ type: TEXT, refine: kind === 'fixed' ? fixedUuid : undefined })],
])

/** Structs, arrays, maps and unions of several types become JSON text. */
const BY_KIND: Partial<Record<ShapeKind, ColumnType>> = {
  boolean: { kind: 'boolean' },
  int16: { kind: 'smallint' },
  int32: { kind: 'int' },
  int64: { kind: 'bigint' },
  uint64: decimalType(20, 0),
  float: { kind: 'real' },
  double: { kind: 'double' },
  bytes: { kind: 'binary' },
  fixed: { kind: 'binary' },
}

/** The one table of types. Undefined where the schema leaves the type to the values. */
export function encodingOf(optional: Shape): Encoding | undefined {
  const shape = present(optional)
  if (shape.kind === 'any' || shape.kind === 'null') return undefined
  const known = BY_MEANING.get(shape.meaning ?? '')
  if (known) return typeof known === 'function' ? known(shape) : known
  return { type: BY_KIND[shape.kind] ?? TEXT }
}
