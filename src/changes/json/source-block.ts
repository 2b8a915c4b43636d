import { isTimeField, type Message } from '../message.js'
import { CLOSE_OBJECT, type JsonScanner } from './json-scanner.js'
import { ANY_DIGIT, BytePattern } from './byte-pattern.js'

/** A block that keeps changing its layout is not worth learning each time. */
const MISSES_PER_RELEARN = 64
/** A counter gains a digit now and then. A value that changes its form within so many records has none. */
const STEADY_RECORDS = 256
/** All but a number's first digit, which may not become a zero. */
const FREE_DIGITS = /(?<!^-?)\d|^\d$/g

/** What the values of one property have had in common. */
interface ValuePattern {
  /** Its last value, with `ANY_DIGIT` for the digits if it has varied. */
  text: string
  /** The number of the last record whose value did not match. */
  changedAt: number
  isStable: boolean
}

/**
 * Passes Debezium's `source`, which is half of a record and mostly the same in each. What has never varied, or only in
 * its digits, is compared as bytes, and only the values between are read.
 */
export class SourceBlock {
  /** One value stands between each two. */
  #constants: BytePattern[] = []
  /** The time property that each value is, if it is one. */
  #times: (string | undefined)[] = []
  #patterns = new Map<string, ValuePattern>()
  #records = 0
  #misses = 0

  /** At the object. */
  read(scanner: JsonScanner, message: Message): void {
    const start = scanner.at
    const constants = this.#constants
    const times = this.#times
    this.#records++
    for (let index = 0; index < constants.length && constants[index]!.pass(scanner); index++) {
      if (index === times.length) return
      passValue(scanner, message, times[index])
    }
    scanner.at = start
    message.sourceMicros = undefined
    const misses = this.#misses++
    if (misses < MISSES_PER_RELEARN || misses % MISSES_PER_RELEARN === 0) this.#learn(scanner, message)
    else if (!message.wantsTime) scanner.skip(1)
    else
      for (let more = scanner.enter(CLOSE_OBJECT); more; more = scanner.more(CLOSE_OBJECT))
        passValue(scanner, message, timeOr(scanner.name()))
  }

  #learn(scanner: JsonScanner, message: Message): void {
    const textFrom = (start: number): string => scanner.bytes.toString('latin1', start, scanner.at)
    const [constants, times]: [string[], (string | undefined)[]] = [[''], []]
    const patterns = new Map<string, ValuePattern>()
    let prefixStart = scanner.at
    for (let more = scanner.enter(CLOSE_OBJECT); more; more = scanner.more(CLOSE_OBJECT)) {
      const name = scanner.name()
      scanner.peek()
      const [prefix, start] = [textFrom(prefixStart), scanner.at]
      passValue(scanner, message, timeOr(name))
      const pattern = this.#patternAfter(this.#patterns.get(name), textFrom(start))
      patterns.set(name, pattern)
      const isPredictable = pattern.isStable && !isTimeField(name)
      constants[times.length] += isPredictable ? prefix + pattern.text : prefix
      if (!isPredictable) constants[times.push(timeOr(name))] = ''
      prefixStart = scanner.at
    }
    constants[times.length] += textFrom(prefixStart)
    this.#constants = constants.map((text) => new BytePattern(Buffer.from(text, 'latin1')))
    this.#times = times
    this.#patterns = patterns
  }

  #patternAfter(pattern: ValuePattern | undefined, value: string): ValuePattern {
    if (!pattern) return { text: value, changedAt: -Infinity, isStable: true }
    // In a nested value, too, a number's first digit would have to be told from the others.
    const form = /^[[{]/.test(value) ? value : value.replace(FREE_DIGITS, String.fromCharCode(ANY_DIGIT))
    if (!pattern.isStable || pattern.text === value || pattern.text === form) return pattern
    return { text: form, changedAt: this.#records, isStable: this.#records - pattern.changedAt > STEADY_RECORDS }
  }
}

const timeOr = (name: string): string | undefined => (isTimeField(name) ? name : undefined)

function passValue(scanner: JsonScanner, message: Message, time: string | undefined): void {
  if (time === undefined || !message.wantsTime || scanner.peek() < 0x30 || scanner.peek() > 0x39) scanner.skip(2)
  else if (scanner.number() && scanner.scale === 0) message.noteTime(time, scanner.unscaled)
}
