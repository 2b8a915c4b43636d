// Applies MongoDB's `updateDescription` to a document, as text, so that numbers and untouched fields stay as they are.
import { getOrAdd } from '../../core/once.js'
import { BadRecord, checkDepth } from '../bad-record.js'
import { CLOSE_ARRAY, CLOSE_OBJECT, JsonScanner, OPEN_ARRAY, OPEN_OBJECT } from '../json/json-scanner.js'
import { JsonWriter } from '../json/json-writer.js'
import { entriesOf, isJsonObject, itemsOf, parseShallow, propertiesOf } from '../json/properties.js'
import { JsonText, numberText, type Value } from '../values/value.js'

/** What an update does to one field, and to those inside it. */
export interface FieldEdit {
  value?: Value
  isRemoved?: true
  /** An array's length, before items are set. */
  length?: number
  inside?: Map<string, FieldEdit>
}

const MAX_EDITS = 200_000
const out = new JsonWriter()

const invalid = (): BadRecord => new BadRecord('its updateDescription is not as MongoDB writes one')

/** Throws `BadRecord` if it cannot be applied to any document. */
export function editsOf(description: JsonText): FieldEdit {
  const root: FieldEdit = {}
  let count = 0
  function at(path: Value | undefined): FieldEdit {
    if (typeof path !== 'string') throw invalid()
    const names = path.split('.', 200)
    checkDepth(names.length)
    if ((count += names.length) > MAX_EDITS) throw new BadRecord(`it updates more than ${MAX_EDITS} fields`)
    return names.reduce(
      (edit, name) => getOrAdd((edit.inside ??= new Map<string, FieldEdit>()), name, () => ({})),
      root,
    )
  }
  const parts = propertiesOf(description)
  const text = parts?.get('updatedFields') || '{}'
  const updated = typeof text === 'string' ? parseShallow(Buffer.from(text)) : text
  if (!parts || !isJsonObject(updated)) throw invalid()
  for (const [path, value] of entriesOf(updated)) at(path).value = value
  for (const path of itemsOf(parts.get('removedFields'))) at(path).isRemoved = true
  for (const item of itemsOf(parts.get('truncatedArrays'))) {
    const array = propertiesOf(item)
    const length = Number(numberText(array?.get('size') ?? array?.get('newSize')))
    if (!Number.isInteger(length)) throw invalid()
    at(array!.get('field')).length = length
  }
  return root
}

/** The document after the edits. It is valid until the next call. */
export function edited(document: Buffer, edit: FieldEdit): JsonText {
  out.reset()
  write(new JsonScanner().open(document, 0, document.length), edit)
  return out.text()
}

/** Passes the scanner's next value, and writes what becomes of it. */
function write(scanner: JsonScanner, edit: FieldEdit | undefined): void {
  const [first, start] = [scanner.peek(), scanner.at]
  if (edit && edit.value === undefined && !edit.isRemoved) {
    if (first === OPEN_OBJECT) return writeObject(scanner, edit)
    if (first === OPEN_ARRAY) return writeArray(scanner, edit)
  }
  scanner.skip(0)
  if (edit && (addsValue(edit) || edit.isRemoved)) writeNew(edit)
  else out.copy(scanner.bytes, start, scanner.at)
}

const addsValue = ({ value, inside }: FieldEdit): boolean =>
  value !== undefined || [...(inside?.values() ?? [])].some(addsValue)

function writeNew(edit: FieldEdit | undefined): void {
  if (edit?.value !== undefined || !edit?.inside) return out.value(edit?.value ?? null)
  out.open('{')
  writeNewFields(edit.inside)
  out.close('}')
}

function writeNewFields(edits: Map<string, FieldEdit>): void {
  for (const [name, edit] of edits) {
    if (!addsValue(edit)) continue
    out.name(name)
    writeNew(edit)
  }
}

function writeObject(scanner: JsonScanner, { inside }: FieldEdit): void {
  const left = new Map(inside)
  out.open('{')
  for (let more = scanner.enter(CLOSE_OBJECT); more; more = scanner.more(CLOSE_OBJECT)) {
    const name = scanner.name()
    const edit = left.get(name)
    left.delete(name)
    if (edit?.isRemoved) scanner.skip(0)
    else {
      out.name(name)
      write(scanner, edit)
    }
  }
  writeNewFields(left)
  out.close('}')
}

/** As in MongoDB, a removed item becomes null, and so do those before one that is set past the end. */
function writeArray(scanner: JsonScanner, { inside, length = Infinity }: FieldEdit): void {
  let index = 0
  out.open('[')
  for (let more = scanner.enter(CLOSE_ARRAY); more; more = scanner.more(CLOSE_ARRAY)) {
    if (index < length) write(scanner, inside?.get(String(index++)))
    else scanner.skip(0)
  }
  let last = -1
  for (const [name, edit] of inside ?? []) if (addsValue(edit) && Number(name) > last) last = Number(name)
  for (; index <= last; index++) writeNew(inside!.get(String(index)))
  out.close(']')
}
