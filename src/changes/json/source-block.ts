import { isTimeMember, type Message } from '../message.js'
import { CLOSE_OBJECT, type JsonScanner } from './json-scanner.js'
import { Spelling } from './spelling.js'

/** A block that keeps changing its layout is not worth learning each time. */
const MISSES_PER_LESSON = 64

/**
 * Passes Debezium's `source`, which is half of a record and mostly the same in each. What has never varied is compared
 * as bytes, and only the values between are read.
 */
export class SourceBlock {
  /** One value stands between each two. */
  #constants: Spelling[] = []
  /** The time member that each value is, if it is one. */
  #times: (string | undefined)[] = []
  /** By member: its bytes, or null once they have varied. */
  #values = new Map<string, string | null>()
  #misses = 0

  /** At the object. */
  read(scanner: JsonScanner, message: Message): void {
    const start = scanner.at
    const constants = this.#constants
    const times = this.#times
    for (let index = 0; index < constants.length && constants[index]!.pass(scanner); index++) {
      if (index === times.length) return
      passValue(scanner, message, times[index])
    }
    scanner.at = start
    message.sourceMicros = undefined
    const misses = this.#misses++
    if (misses < MISSES_PER_LESSON || misses % MISSES_PER_LESSON === 0) this.#learn(scanner, message)
    else if (!message.wantsTime) scanner.skip(1)
    else
      for (let more = scanner.enter(CLOSE_OBJECT); more; more = scanner.more(CLOSE_OBJECT))
        passValue(scanner, message, timeOr(scanner.name()))
  }

  #learn(scanner: JsonScanner, message: Message): void {
    const { bytes } = scanner
    const [constants, times]: [Spelling[], (string | undefined)[]] = [[], []]
    const values = new Map<string, string | null>()
    let constantStart = scanner.at
    for (let more = scanner.enter(CLOSE_OBJECT); more; more = scanner.more(CLOSE_OBJECT)) {
      const name = scanner.name()
      const start = scanner.at
      passValue(scanner, message, timeOr(name))
      const value = bytes.toString('latin1', start, scanner.at)
      const varies = isTimeMember(name) || (this.#values.has(name) && this.#values.get(name) !== value)
      values.set(name, varies ? null : value)
      if (!varies) continue
      constants.push(new Spelling(bytes.subarray(constantStart, start)))
      times.push(timeOr(name))
      constantStart = scanner.at
    }
    this.#constants = [...constants, new Spelling(bytes.subarray(constantStart, scanner.at))]
    this.#times = times
    this.#values = values
  }
}

const timeOr = (name: string): string | undefined => (isTimeMember(name) ? name : undefined)

function passValue(scanner: JsonScanner, message: Message, time: string | undefined): void {
  if (time === undefined || !message.wantsTime || scanner.peek() < 0x30 || scanner.peek() > 0x39) scanner.skip(2)
  else if (scanner.number() && scanner.scale === 0) message.noteTime(time, scanner.unscaled)
}
