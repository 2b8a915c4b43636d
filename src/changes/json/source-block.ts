import { type SourceField, sourceFieldOf, type SourceInfo } from '../source-info.js'
import { type JsonScanner, QUOTE } from './json-scanner.js'
import { PropertyIndex } from './property-index.js'

/** Passes any value, and returns it if it is a whole number that is not negative. Otherwise NaN. */
export function wholeNumber(scanner: JsonScanner, first: number): number {
  if (first >= 0x30 && first <= 0x39) return scanner.number() && scanner.scale === 0 ? scanner.unscaled : NaN
  scanner.skip(2)
  return NaN
}

/** Reads Debezium's `source`. */
export class SourceBlock {
  readonly #properties = new PropertyIndex<SourceField | undefined>(sourceFieldOf)

  /** At the object. */
  read(scanner: JsonScanner, source: SourceInfo): void {
    const properties = this.#properties
    source.begin(scanner.bytes)
    for (let property = properties.first(scanner); property; property = properties.after(scanner, property)) {
      const field = property.handler
      const first = scanner.peek()
      if (field === undefined) scanner.skip(2)
      else if (first !== QUOTE) source.setNumber(field, wholeNumber(scanner, first))
      else source.setText(field, scanner.skipString(), scanner.at - 1, scanner.hasEscapes)
    }
  }
}
