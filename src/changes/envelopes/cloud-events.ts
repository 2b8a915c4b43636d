// Debezium's CloudEventsConverter keeps `before` and `after` as an event's data, and the rest in attributes.
import { BadRecord } from '../bad-record.js'
import { SOURCE } from '../source-info.js'
import { Numeral, type Value } from '../values/value.js'
import type { Envelope, Properties } from './envelope.js'

const PREFIX = 'iodebezium'
const CHANGE_EVENT = /^io\.debezium\..*datachangeevent$/i
/** An attribute's name has only letters and digits, so `ts_ms` is `iodebeziumtsms`. */
const SOURCE_NAMES = new Map(Object.keys(SOURCE).map((name) => [PREFIX + name.replaceAll('_', '').toLowerCase(), name]))
/** Attributes have no 64-bit numbers, so these come as text. */
const NUMBERS = new Set(['ts_ms', 'ts_us', 'txId', 'lsn', 'pos', 'row', 'event_serial_no', 'ssn', 'ord'])

/** An outbox's events go through the same converter, with a type of their own and no `before` or `after`. */
export const mayBeChange = (attributes: Properties): boolean =>
  attributes.has(`${PREFIX}op`) || CHANGE_EVENT.test(String(attributes.get('type')))

function sourceOf(attributes: Properties): Properties {
  const source: Properties = new Map()
  const timeMs = Date.parse(String(attributes.get('time')))
  if (timeMs >= 0) source.set('ts_ms', timeMs)
  for (const [attribute, value] of attributes) {
    const name = SOURCE_NAMES.get(attribute.toLowerCase())
    if (!name) continue
    const isNumber = NUMBERS.has(name) && typeof value === 'string' && /^(0|[1-9]\d*)$/.test(value)
    source.set(name, isNumber ? new Numeral(value) : value)
  }
  return source
}

/** With `extension.attributes.enable=false`, only the images say what happened. */
function opOf(data: Properties, hasKey: boolean): Value {
  const has = (name: string): boolean => (data.get(name) ?? null) !== null
  if (has('after')) return has('before') ? 'u' : 'c'
  if (has('updateDescription')) return 'u'
  if (has('before') || hasKey) return 'd'
  throw new BadRecord(
    'it is a CloudEvent that does not say what changed; set extension.attributes.enable=true in Debezium',
  )
}

export function envelopeOfEvent(attributes: Properties, data: Properties, hasKey: boolean): Envelope {
  const op = attributes.get(`${PREFIX}op`) ?? opOf(data, hasKey)
  return new Map<string, Value | Properties>([...data, ['source', sourceOf(attributes)], ['op', op]])
}
