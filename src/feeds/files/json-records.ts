import { BadRecord } from '../../changes/bad-record.js'
import {
  CLOSE_ARRAY,
  CLOSE_OBJECT,
  JsonScanner,
  NULL_START,
  OPEN_ARRAY,
  OPEN_OBJECT,
} from '../../changes/json/json-scanner.js'
import { numberText, type Value } from '../../changes/values/value.js'
import { countNewlines } from '../../sources/newlines.js'
import { isApology, isSentence } from './messages.js'
import { BadFile, bomLength, UnfinishedFile } from './feed-file.js'

export type Range = [start: number, end: number]

/** Members that hold the rows, rather than being a cell of one. */
const WRAPPERS = ['data', 'records', 'results', 'rows']
/** Members that describe an answer, and are never its rows. */
const ENVELOPE =
  /^(@.*|_?(meta(data)?|links)|(\w*_)?(count|cursor)|(total|next|prev(ious)?)(_?(count|cursor|pages?|results|size|token|url))?|page(_?size)?|paging|pagination|has_?more|limit|offset|ok|status|success|errors?|warnings)$/i
/** All that a message may say beside an empty list. Only a page may also say that there is nothing more. */
const ALL_IS_WELL = /^$|\b(ok|success(ful(ly)?)?|done|completed?)\b/i
const NOTHING_MORE = /\bno (more |new )?(data|records?|results?|rows|items)\b(?!.*\b(yet|later)\b)/i
/** The `records` setting for a document that is itself a row. */
const WHOLE_DOCUMENT = '.'
/** The longest token that fails at its start when it is cut short: a `\u` escape. */
const LONGEST_TOKEN = 6

/** After a failure: whether the text stops short, as against being wrong. */
export function stoppedShort({ bytes, at, end }: JsonScanner): boolean {
  return at >= end || (end - at <= LONGEST_TOKEN && !/[\]}]\s*$/.test(bytes.toString('latin1', at, end)))
}

/** A whole JSON file or response, read without rounding a number. */
export class JsonDocument {
  readonly #bytes: Buffer
  readonly #label: string
  readonly #scanner = new JsonScanner()
  /** More than one in JSON Lines that is named `.json`. */
  readonly #values: Range[] = []

  constructor(bytes: Buffer, label: string) {
    this.#bytes = bytes
    this.#label = label
    const scanner = this.#open([bomLength(bytes), bytes.length])
    try {
      do this.#values.push(this.#pass())
      while (scanner.peek() >= 0)
    } catch (error) {
      if (!(error instanceof BadRecord)) throw error
      const line = countNewlines(bytes.subarray(0, scanner.at)) + 1
      if (stoppedShort(scanner)) throw new UnfinishedFile(label, `it ends in the middle of its JSON, at line ${line}.`)
      throw new BadFile(label, `${error.reason}, on line ${line}.`)
    }
  }

  /** The value at a dotted path, such as `meta.next`. */
  valueAt(path: string): Value | undefined {
    const range = this.#values[0] && this.#find(this.#values[0], path)
    return range && this.#open(range).value(0)
  }

  /** The members that are no list, at any depth of objects, by dotted path. */
  scalars(range = this.#values[0], prefix = ''): [path: string, value: Value][] {
    return [...(range ? this.#members(range) : [])].flatMap(([name, member]): [string, Value][] => {
      if (this.#bytes[member[0]] === OPEN_OBJECT) return this.scalars(member, `${prefix}${name}.`)
      return this.#isList(member) ? [] : [[prefix + name, this.#open(member).value(0)]]
    })
  }

  /**
   * The document's rows: the list at `path`, or else the one list that can be meant. `mayBeRow` is asked about the
   * members of a lone object that holds other objects; without it, as for a page, the document is never a row.
   */
  rows(path: string | undefined, mayBeRow?: (names: string[]) => boolean): Range[] {
    if (path === WHOLE_DOCUMENT) return this.#values
    return this.#values.flatMap((value) => {
      const list = path === undefined ? this.#listIn(value, !mayBeRow) : this.#find(value, path)
      const rows = list && this.#isList(list) ? this.#items(list) : undefined
      if (rows || path !== undefined || !mayBeRow) this.#refuseFailure(value, !rows?.length, !mayBeRow)
      if (rows) return rows
      const isPlainRow = this.#values.length > 1 || !this.#mayWrapRows(value)
      if (path === undefined && mayBeRow && (isPlainRow || mayBeRow([...this.#members(value).keys()]))) return [value]
      throw new BadFile(
        this.#label,
        path === undefined
          ? `it is not clear where its rows are. Set the table's records to their list, such as result.items${mayBeRow ? `, or to "${WHOLE_DOCUMENT}" if the document is one row` : ''}.`
          : `it has no list at ${path}. Check the table's records setting.`,
      )
    })
  }

  /** Vendors also report a failure with status 200, beside no rows or only some. */
  #refuseFailure(wrapper: Range, isEmpty: boolean, isPage: boolean): void {
    for (const [name, range] of this.#members(wrapper)) {
      if (!/^(errors?|ok|success|status|message|msg|detail|reason|note|notice)$/i.test(name)) continue
      const value = this.#open(range).value(0)
      const text = typeof value === 'string' ? value : (numberText(value) ?? '')
      const isSet =
        value instanceof Map ? value.size : Array.isArray(value) ? value.length : value === true || /[^0]/.test(text)
      const isExcuse = isApology(text) || (!/^status$/i.test(name) && !ALL_IS_WELL.test(text))
      const hasFailed = /^error/i.test(name)
        ? isSet
        : /^(ok|success)$/i.test(name)
          ? value === false
          : /^(error|fail(ed|ure)?|pending|processing|[45]\d\d)$/i.test(text) ||
            (isEmpty && isExcuse && !(isPage && NOTHING_MORE.test(text)))
      if (hasFailed) throw new BadFile(this.#label, `its member ${name} reports a failure. Ask the vendor.`)
    }
  }

  #mayWrapRows(value: Range): boolean {
    const members = [...this.#members(value)].map(([name, [start]]) => ({ name, first: this.#bytes[start]! }))
    return (
      members.every(({ first }) => first === OPEN_OBJECT) ||
      (members.length === 1 && this.scalars(value).some(([, text]) => typeof text === 'string' && isSentence(text))) ||
      members.some(({ name, first }) => WRAPPERS.includes(name) && [OPEN_ARRAY, NULL_START].includes(first)) ||
      this.#listsIn(value).some((list) => this.#items(list).length)
    )
  }

  #isList([start]: Range): boolean {
    return this.#bytes[start] === OPEN_ARRAY
  }

  #holdsRows(range: Range): boolean {
    return this.#isList(range) && [OPEN_OBJECT, CLOSE_ARRAY].includes(this.#open([range[0] + 1, range[1]]).peek())
  }

  /** Every list of objects that is not inside another list. */
  #listsIn(value: Range): Range[] {
    return this.#holdsRows(value) ? [value] : [...this.#members(value).values()].flatMap((each) => this.#listsIn(each))
  }

  #listIn(value: Range, isPage: boolean): Range | undefined {
    if (this.#isList(value)) return value
    const others = [...this.#members(value)].filter(([name]) => !ENVELOPE.test(name))
    const lists = others.filter(([, range]) => this.#holdsRows(range))
    const usual = lists.filter(([name]) => WRAPPERS.includes(name))
    if (this.#values.length > 1 && !isPage) return undefined
    if (usual.length === 1) return usual[0]![1]
    return lists.length === 1 && (isPage || others.length === 1) ? lists[0]![1] : undefined
  }

  /** A name may have dots of its own, as `@odata.nextLink` has. */
  #find(root: Range, path: string): Range | undefined {
    const members = this.#members(root)
    const [first, ...rest] = path.split('.')
    const inner = members.get(first!)
    return members.get(path) ?? (inner && this.#find(inner, rest.join('.')))
  }

  #members(range: Range): Map<string, Range> {
    const scanner = this.#open(range)
    const members = new Map<string, Range>()
    if (scanner.peek() !== OPEN_OBJECT) return members
    for (let more = scanner.enter(CLOSE_OBJECT); more; more = scanner.more(CLOSE_OBJECT))
      members.set(scanner.name(), this.#pass())
    return members
  }

  #items(range: Range): Range[] {
    const scanner = this.#open(range)
    const items: Range[] = []
    for (let more = scanner.enter(CLOSE_ARRAY); more; more = scanner.more(CLOSE_ARRAY)) items.push(this.#pass())
    return items
  }

  #open([start, end]: Range): JsonScanner {
    return this.#scanner.open(this.#bytes, start, end)
  }

  #pass(): Range {
    const scanner = this.#scanner
    scanner.peek()
    const start = scanner.at
    scanner.skip(0)
    return [start, scanner.at]
  }
}
