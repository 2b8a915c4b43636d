import { unlessBad } from '../changes/bad-record.js'
import { CLOSE_ARRAY, CLOSE_OBJECT, JsonScanner, OPEN_ARRAY, OPEN_OBJECT } from '../changes/json/json-scanner.js'
import { JsonWriter } from '../changes/json/json-writer.js'
import { parseShallow } from '../changes/json/properties.js'
import { compactJson } from '../changes/schemas/plain-value.js'
import { JsonText, toJson, type Value } from '../changes/values/value.js'
import type { FieldRules } from '../core/column-rules.js'
import type { HashKey } from './hash-key.js'

/** An object, a list, or either of them encoded once more as a string. */
const STARTS_NESTED = /^\s*"?[{[]/

const compact = (value: Value): Value => (value instanceof JsonText ? compactJson(value) : value)

function writeShaped(json: JsonWriter, scanner: JsonScanner, rules: FieldRules, key: HashKey | undefined): void {
  const first = scanner.peek()
  if (first === OPEN_ARRAY) {
    json.open('[')
    for (let more = scanner.enter(CLOSE_ARRAY); more; more = scanner.more(CLOSE_ARRAY))
      writeShaped(json, scanner, rules, key)
    return json.close(']')
  }
  if (first !== OPEN_OBJECT) {
    const value = scanner.shallowValue(0)
    if (typeof value === 'string') return json.value(shapeNestedText(value, rules, key))
    return json.value(rules.paths.include ? null : value)
  }
  json.open('{')
  for (let more = scanner.enter(CLOSE_OBJECT); more; more = scanner.more(CLOSE_OBJECT)) {
    const name = scanner.name()
    const { action, inner } = rules.of(name)
    if (action !== 'left-out') json.name(name)
    if (inner) writeShaped(json, scanner, inner, key)
    else if (action === 'left-out') scanner.skip(0)
    else {
      const value = compact(scanner.shallowValue(0))
      json.value(
        action === 'kept' || value === null ? value : key!.hash(typeof value === 'string' ? value : toJson(value)),
      )
    }
  }
  json.close('}')
}

/**
 * Leaves out and hashes fields inside JSON text. A path goes through lists, and through JSON inside strings. DuckDB's
 * JSON functions would round long numbers.
 */
export function shapeNestedText(text: string, rules: FieldRules, key: HashKey | undefined): string | null {
  if (!STARTS_NESTED.test(text)) return rules.paths.include ? null : text
  const bytes = Buffer.from(text)
  const original = unlessBad(() => parseShallow(bytes))
  // Broken JSON cannot be searched. It stays only if it has no field that could be meant.
  if (original === undefined) return rules.paths.include || /["']\s*:/.test(text) ? null : text
  const json = new JsonWriter(Infinity)
  writeShaped(json, new JsonScanner().open(bytes, 0, bytes.length), rules, key)
  const shaped = toJson(json.text())
  // What no rule touched stays as it was written.
  return shaped === toJson(compact(original)) ? text : shaped
}
