import type { Context } from '../../core/context.js'
import { isTransient } from '../../core/errors.js'
import { Wakeup } from '../wakeup.js'
import { kafkaCodeOf } from './wire/failures.js'
import type { Link } from './wire/link.js'

/** A broker that is frozen accepts connections and says nothing, so the next is asked as well after this long. */
const SILENCE_MS = 1000

/** Puts one question to several brokers, so that none can hold it up. */
export class BrokerPoll {
  readonly #context: Context
  /** The names of those that were overtaken, until they answer. They are asked last. */
  readonly #silent = new Set<string>()

  constructor(context: Context) {
    this.#context = context
  }

  /** The answers of `needed` brokers, in the order asked; fewer if the others fail. Throws if all do. */
  async ask<T>(links: readonly Link[], needed: number, question: (link: Link) => Promise<T>): Promise<T[]> {
    const isSilent = ({ name }: Link): number => Number(this.#silent.has(name))
    const queue = [...new Set(links)].sort((a, b) => isSilent(a) - isSilent(b))
    const asked: { link: Link; outcome?: { answer: T } | { error: unknown } }[] = []
    const settled = new Wakeup(this.#context.clock)
    for (let isOverdue = false; ;) {
      const answers = asked.flatMap(({ outcome }) => (outcome && 'answer' in outcome ? [outcome.answer] : []))
      const errors = asked.flatMap(({ outcome }) => (outcome && 'error' in outcome ? [outcome.error] : []))
      const refusal = errors.find((error) => !isTransient(error) || kafkaCodeOf(error))
      if (refusal) throw refusal
      if (answers.length >= needed || answers.length + errors.length === queue.length) {
        if (!answers.length) throw errors[0]
        for (const { link, outcome } of asked.slice(0, needed)) if (!outcome) this.#overtaken(link)
        return answers
      }
      const more = Math.max(needed - (asked.length - errors.length), Number(isOverdue))
      for (const link of queue.slice(asked.length, asked.length + more)) {
        const entry: (typeof asked)[number] = { link }
        asked.push(entry)
        void question(link)
          .then((answer) => {
            entry.outcome = { answer }
            this.#silent.delete(link.name)
          })
          .catch((error: unknown) => (entry.outcome = { error }))
          .finally(settled.wake)
      }
      const open = asked.filter(({ outcome }) => !outcome)
      await settled.wait(asked.length < queue.length ? SILENCE_MS : undefined)
      isOverdue = open.every(({ outcome }) => !outcome)
    }
  }

  #overtaken({ name }: Link): void {
    if (!this.#silent.has(name)) this.#context.log.warn({}, `Kafka at ${name} does not answer. Asking other brokers.`)
    this.#silent.add(name)
  }
}
