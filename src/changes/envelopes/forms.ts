import type { EnvelopeSetting } from '../../core/table.js'
import { fieldOf, present, type Shape } from '../schemas/shape.js'

/** A record that holds a change or a row in some other form than Debezium's usual one. */
export type Wrapping =
  /** JSON in a string or in bytes, as an outbox sends it. */
  | 'text'
  | 'cloud-event'
  /** `before` and `after` alone, which are a CloudEvent's data if the headers say so. */
  | 'images'
  /** `after.id`, `source.ts_ms` and so on, from Kafka Connect's Flatten. */
  | 'flattened'
  /** YugabyteDB's `{ value, set }` for each column. */
  | 'cells'
  /** An envelope's fields beside others: a row of an audit table, or an envelope that a transform added to. */
  | 'doubtful'

export type Form = 'envelope' | 'row' | 'not-a-change' | Wrapping

export const isWrapping = (form: Form): form is Wrapping =>
  form !== 'envelope' && form !== 'row' && form !== 'not-a-change'

/** One bit for each top-level name that helps to tell forms apart, and for a few facts about their values. */
export const FLAG = {
  before: 1 << 0,
  after: 1 << 1,
  op: 1 << 2,
  source: 1 << 3,
  time: 1 << 4,
  envelopeExtra: 1 << 5,
  ddl: 1 << 6,
  ddlDetail: 1 << 7,
  status: 1 << 8,
  eventCount: 1 << 9,
  dataCollections: 1 << 10,
  id: 1 << 11,
  specVersion: 1 << 12,
  data: 1 << 13,
  dottedImage: 1 << 14,
  underscoredImage: 1 << 15,
  flatSourceTime: 1 << 16,
  flatSourceName: 1 << 17,
  flatExtra: 1 << 18,
  other: 1 << 19,

  sourceObject: 1 << 20,
  /** The `source`, or the schema's name, could only be Debezium's. */
  fromDebezium: 1 << 21,
  /** `before`, `after` or `source` holds what an envelope's never does, such as a number. */
  misfit: 1 << 22,
  cells: 1 << 23,
} as const

const NAMES = FLAG.sourceObject - 1
const IMAGES = FLAG.before | FLAG.after
const TIMES = FLAG.time | FLAG.envelopeExtra
const ENVELOPE = IMAGES | FLAG.op | FLAG.source | TIMES
const FLAT_IMAGES = FLAG.dottedImage | FLAG.underscoredImage
const FLAT_SOURCE = FLAG.flatSourceTime | FLAG.flatSourceName
const TRANSACTION = FLAG.status | FLAG.eventCount | FLAG.dataCollections
const DDL = FLAG.ddl | FLAG.ddlDetail | FLAG.sourceObject
const CLOUD_EVENT = FLAG.specVersion | FLAG.id | FLAG.source | FLAG.data

const FLAGS: [RegExp, number][] = [
  ...(['before', 'after', 'op', 'source', 'status', 'ddl', 'id'] as const).map((name): [RegExp, number] => [
    new RegExp(`^${name}$`),
    FLAG[name],
  ]),
  [/^ts_ms$/, FLAG.time],
  [/^(ts_us|ts_ns|transaction|message|patch|filter|updateDescription)$/, FLAG.envelopeExtra],
  [/^(databaseName|schemaName|tableChanges|position)$/, FLAG.ddlDetail],
  [/^event_count$/, FLAG.eventCount],
  [/^data_collections$/, FLAG.dataCollections],
  [/^specversion$/, FLAG.specVersion],
  [/^data(_base64)?$/, FLAG.data],
  [/^(before|after)\./, FLAG.dottedImage],
  [/^(before|after)_/, FLAG.underscoredImage],
  [/^source[._]ts_ms$/, FLAG.flatSourceTime],
  [/^source[._](connector|db|table)$/, FLAG.flatSourceName],
  [/^(source|transaction|message|updateDescription)[._]/, FLAG.flatExtra],
]

export const flagOf = (name: string): number => FLAGS.find(([pattern]) => pattern.test(name))?.[1] ?? FLAG.other

const hasAll = (flags: number, wanted: number): boolean => (flags & wanted) === wanted
const hasOnly = (flags: number, allowed: number): boolean => (flags & NAMES & ~allowed) === 0

function isEnvelope(flags: number, isForced: boolean): boolean {
  const isWhole = hasOnly(flags, ENVELOPE) && !(flags & FLAG.misfit)
  if (!(flags & FLAG.op)) return isWhole && (flags & IMAGES) !== 0 && (flags & FLAG.sourceObject) !== 0
  // A transform may have added fields, which only Debezium's own marks tell from a table's columns.
  if (flags & FLAG.fromDebezium && flags & (IMAGES | FLAG.envelopeExtra)) return true
  return (isWhole || isForced) && (flags & (IMAGES | FLAG.sourceObject)) !== 0
}

function isFlattened(flags: number, isForced: boolean): boolean {
  if (!(flags & FLAG.op) || !(flags & (IMAGES | FLAT_IMAGES)) || flags & FLAG.sourceObject) return false
  if (isForced) return (flags & (FLAT_IMAGES | FLAT_SOURCE)) !== 0
  // A table may well have `after_tax`, but hardly `after.tax`.
  const isWhole = hasOnly(flags, ENVELOPE | FLAT_IMAGES | FLAT_SOURCE | FLAG.flatExtra)
  const hasSource = hasAll(flags, FLAT_SOURCE)
  return flags & FLAG.dottedImage ? isWhole || hasSource : isWhole && hasSource
}

function isNotAChange(flags: number): boolean {
  if (flags === FLAG.time) return true
  if (hasAll(flags, TRANSACTION)) return hasOnly(flags, TRANSACTION | FLAG.id | TIMES)
  return hasAll(flags, DDL) && (hasOnly(flags, DDL | FLAG.source | TIMES) || (flags & FLAG.fromDebezium) !== 0)
}

/** A table may have columns called `op`, `before` or `ddl`, so it takes the whole of a form's shape to make it one. */
export function formOf(flags: number, setting: EnvelopeSetting): Form {
  if (setting === 'none') return 'row'
  const isForced = setting === 'debezium'
  if (isFlattened(flags, isForced)) return 'flattened'
  if (isEnvelope(flags, isForced)) return flags & FLAG.cells ? 'cells' : 'envelope'
  if (isNotAChange(flags)) return 'not-a-change'
  if (flags & FLAG.op && flags & IMAGES && !(flags & FLAG.misfit)) return 'doubtful'
  if (hasAll(flags, CLOUD_EVENT)) return 'cloud-event'
  return flags & IMAGES && hasOnly(flags, IMAGES | FLAG.envelopeExtra) && !(flags & FLAG.misfit) ? 'images' : 'row'
}

const isCell = (shape: Shape): boolean => shape.names.toSorted().join() === 'set,value' && shape.kind === 'struct'

export const hasCells = ({ kind, children }: Shape): boolean =>
  kind === 'struct' && children.length > 0 && children.every((child) => isCell(present(child)))

/** Debezium's `source` has a time, and says where it was read. */
const isDebeziumSource = ({ names }: Shape): boolean =>
  names.includes('ts_ms') && ['connector', 'db', 'table'].some((name) => names.includes(name))

/** Debezium names an envelope's schema after its topic, as in `shop.public.orders.Envelope`. */
export const flagsOfName = ({ meaning }: Shape): number =>
  /\..*\.Envelope$/.test(meaning ?? '') ? FLAG.fromDebezium : 0

/** The form of every record of a schema, under each setting. */
export const formsOf = (shape: Shape): Record<EnvelopeSetting, Form> => ({
  auto: formOfShape(shape, 'auto'),
  none: formOfShape(shape, 'none'),
  debezium: formOfShape(shape, 'debezium'),
})

function formOfShape(shape: Shape, setting: EnvelopeSetting): Form {
  if (shape.kind !== 'struct') return 'text'
  const source = fieldOf(shape, 'source')
  const images = [fieldOf(shape, 'before'), fieldOf(shape, 'after')]
  const fits =
    images.every(({ kind }) => ['struct', 'string', 'null', 'any'].includes(kind)) &&
    ['struct', 'null', 'any'].includes(source.kind)
  const facts =
    flagsOfName(shape) |
    (source.kind === 'struct' ? FLAG.sourceObject : 0) |
    (isDebeziumSource(source) ? FLAG.fromDebezium : 0) |
    (fits ? 0 : FLAG.misfit) |
    (images.some(hasCells) ? FLAG.cells : 0)
  return formOf(
    shape.names.reduce((flags, name) => flags | flagOf(name), facts),
    setting,
  )
}
