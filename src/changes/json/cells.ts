import { CLOSE_OBJECT, type JsonScanner, NULL_START, OPEN_OBJECT } from './json-scanner.js'
import type { PropertyIndex } from './property-index.js'

/** At an object: passes it if it is YugabyteDB's `{ value, set }`. */
function passCell(scanner: JsonScanner): boolean {
  let [hasValue, hasSet] = [false, false]
  for (let more = scanner.enter(CLOSE_OBJECT); more; more = scanner.more(CLOSE_OBJECT)) {
    const name = scanner.name()
    if (name === 'value') hasValue = true
    else if (name === 'set') hasSet = true
    else return false
    scanner.skip(2)
  }
  return hasValue && hasSet
}

/** At a row, which it does not pass: whether it has cells, and besides them only nulls. */
export function hasCellsAt<T>(scanner: JsonScanner, properties: PropertyIndex<T>): boolean {
  const { at } = scanner
  let hasCells = false
  for (let property = properties.first(scanner); property; property = properties.after(scanner, property)) {
    const first = scanner.peek()
    if (first === NULL_START) scanner.word(first)
    else if (!(hasCells = first === OPEN_OBJECT && passCell(scanner))) break
  }
  scanner.at = at
  return hasCells
}
