import { isTimeMember, type Message } from '../message.js'
import { CLOSE_OBJECT, type JsonScanner } from './json-scanner.js'
import { ANY_DIGIT, Spelling } from './spelling.js'

/** A block that keeps changing its layout is not worth learning each time. */
const MISSES_PER_LESSON = 64
/** A counter gains a digit now and then. A value that changes its form within so many records has none. */
const STEADY_RECORDS = 256
/** All but a number's first digit, which may not become a zero. */
const FREE_DIGITS = /(?<!^-?)\d|^\d$/g

/** What is known of a member's values. */
interface Habit {
  /** Its last value, with `ANY_DIGIT` for the digits if it has varied. */
  spelling: string
  /** When it last did not fit its spelling, in records. */
  changedAt: number
  hasForm: boolean
}

/**
 * Passes Debezium's `source`, which is half of a record and mostly the same in each. What has never varied, or only in
 * its digits, is compared as bytes, and only the values between are read.
 */
export class SourceBlock {
  /** One value stands between each two. */
  #constants: Spelling[] = []
  /** The time member that each value is, if it is one. */
  #times: (string | undefined)[] = []
  #habits = new Map<string, Habit>()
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
    if (misses < MISSES_PER_LESSON || misses % MISSES_PER_LESSON === 0) this.#learn(scanner, message)
    else if (!message.wantsTime) scanner.skip(1)
    else
      for (let more = scanner.enter(CLOSE_OBJECT); more; more = scanner.more(CLOSE_OBJECT))
        passValue(scanner, message, timeOr(scanner.name()))
  }

  #learn(scanner: JsonScanner, message: Message): void {
    const textFrom = (start: number): string => scanner.bytes.toString('latin1', start, scanner.at)
    const [constants, times]: [string[], (string | undefined)[]] = [[''], []]
    const habits = new Map<string, Habit>()
    let leadStart = scanner.at
    for (let more = scanner.enter(CLOSE_OBJECT); more; more = scanner.more(CLOSE_OBJECT)) {
      const name = scanner.name()
      scanner.peek()
      const [lead, start] = [textFrom(leadStart), scanner.at]
      passValue(scanner, message, timeOr(name))
      const habit = this.#habitAfter(this.#habits.get(name), textFrom(start))
      habits.set(name, habit)
      const isSpelled = habit.hasForm && !isTimeMember(name)
      constants[times.length] += isSpelled ? lead + habit.spelling : lead
      if (!isSpelled) constants[times.push(timeOr(name))] = ''
      leadStart = scanner.at
    }
    constants[times.length] += textFrom(leadStart)
    this.#constants = constants.map((text) => new Spelling(Buffer.from(text, 'latin1')))
    this.#times = times
    this.#habits = habits
  }

  #habitAfter(habit: Habit | undefined, value: string): Habit {
    if (!habit) return { spelling: value, changedAt: -Infinity, hasForm: true }
    // In a nested value, too, a number's first digit would have to be told from the others.
    const form = /^[[{]/.test(value) ? value : value.replace(FREE_DIGITS, String.fromCharCode(ANY_DIGIT))
    if (!habit.hasForm || habit.spelling === value || habit.spelling === form) return habit
    return { spelling: form, changedAt: this.#records, hasForm: this.#records - habit.changedAt > STEADY_RECORDS }
  }
}

const timeOr = (name: string): string | undefined => (isTimeMember(name) ? name : undefined)

function passValue(scanner: JsonScanner, message: Message, time: string | undefined): void {
  if (time === undefined || !message.wantsTime || scanner.peek() < 0x30 || scanner.peek() > 0x39) scanner.skip(2)
  else if (scanner.number() && scanner.scale === 0) message.noteTime(time, scanner.unscaled)
}
