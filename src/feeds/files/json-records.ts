import { BadRecord } from '../../changes/bad-record.js'
import { CLOSE_OBJECT, JsonScanner, OPEN_ARRAY, OPEN_OBJECT } from '../../changes/json/json-scanner.js'
import type { Value } from '../../changes/values/value.js'
import { countNewlines } from '../../sources/newlines.js'
import { BadFile, markLength, UnfinishedFile } from './text-part.js'

export type Range = [start: number, end: number]

const CLOSE_ARRAY = 0x5d
/** Members that hold the rows, rather than being a cell of one. */
const WRAPPERS = ['data', 'records', 'results', 'rows']
/** Members that describe an answer, and are never its rows. */
const ENVELOPE =
  /^(@.*|_?(meta(data)?|links)|(\w*_)?(count|cursor)|(total|next|prev(ious)?)(_?(count|cursor|pages?|results|size|token|url))?|page(_?size)?|paging|pagination|has_?more|limit|offset|ok|success|errors?|warnings)$/i
/** The longest token that fails at its start when it is cut short: a `\u` escape. */
const LONGEST_TOKEN = 6

/** After a failure: whether the text stops short, as against being wrong. */
export function stoppedShort({ bytes, at, end }: JsonScanner): boolean {
  return at >= end || (end - at <= LONGEST_TOKEN && !/[\]}]\s*$/.test(bytes.toString('latin1', at, end)))
}

/** A whole JSON file or response, read without rounding a number. */
export class JsonDocument {
  readonly #bytes: Buffer
  readonly #scanner = new JsonScanner()
  /** More than one in JSON Lines that is named `.json`. */
  readonly #values: Range[] = []

  constructor(bytes: Buffer, label: string) {
    this.#bytes = bytes
    const scanner = this.#open([markLength(bytes), bytes.length])
    try {
      while (scanner.peek() >= 0) this.#values.push(this.#pass())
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

  /** The items of the list that the document is, or that it holds at `path` or under a usual name. */
  listed(path: string | undefined): Range[] | undefined {
    const lists = this.#values.map((value) => this.#listIn(value, path))
    return lists.every((list) => list !== undefined) ? lists.flatMap((list) => this.#items(list)) : undefined
  }

  /** Where there is no list, each value is a row. */
  get values(): Range[] {
    return this.#values
  }

  #listIn(value: Range, path: string | undefined): Range | undefined {
    const isList = (range: Range | undefined): boolean => range !== undefined && this.#bytes[range[0]] === OPEN_ARRAY
    if (path !== undefined) return [this.#find(value, path)].find(isList)
    if (isList(value)) return value
    const members = this.#members(value)
    const others = [...members.keys()].filter((name) => !ENVELOPE.test(name))
    const candidates = (others.length === 1 ? others : WRAPPERS).map((name) => members.get(name))
    const holdsRows = ([start, end]: Range): boolean =>
      [OPEN_OBJECT, CLOSE_ARRAY].includes(this.#open([start + 1, end]).peek())
    return this.#values.length === 1 ? candidates.find((range) => isList(range) && holdsRows(range!)) : undefined
  }

  #find(root: Range, path: string): Range | undefined {
    return path.split('.').reduce<Range | undefined>((range, name) => range && this.#members(range).get(name), root)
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
