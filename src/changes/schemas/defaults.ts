import { JsonText, Numeral, type Value } from '../values/value.js'
import { objectOr } from './shape.js'

const DIGITS = 'onelake-sync.digits'

/** Parses a schema's JSON. A long number that is a default keeps its digits, which a double would round. */
export const parseSchema = (text: string): unknown =>
  JSON.parse(text.replace(/("default"\s*:\s*)(-?\d[\d.]{15,})(?=\s*[,}])/g, `$1{"${DIGITS}":"$2"}`))

function valueOf(json: unknown): Value {
  const digits = objectOr(json)?.[DIGITS]
  if (typeof digits === 'string') return new Numeral(digits)
  return typeof json === 'object' && !Buffer.isBuffer(json)
    ? new JsonText(Buffer.from(JSON.stringify(json)))
    : (json as Value)
}

/** `Shape.defaults`, from the name and the declared default of each field that cannot be null. */
export function defaultsOf(required: [name: string, json: unknown][]): Map<string, Value> | undefined {
  const declared = required.filter(([, json]) => json !== undefined && json !== null)
  return declared.length ? new Map(declared.map(([name, json]) => [name, valueOf(json)])) : undefined
}
