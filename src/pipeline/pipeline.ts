import { setMaxListeners } from 'node:events'
import pLimit from 'p-limit'
import type { SchemaSource } from '../changes/schemas/schema-source.js'
import type { Connector } from '../config/connector.js'
import { ownOptions, tableSettings } from '../config/table-settings.js'
import { alsoStoppedBy, type Context } from '../core/context.js'
import type { Destination } from '../core/destination.js'
import type { Intake, OwnedTopic, RecordSink, TableWriter } from '../core/source.js'
import type { TableSettings } from '../core/table.js'
import { Budget } from './budget.js'
import { TopicLoader } from './topic-loader.js'
import { spellingCheck } from './misspelt-names.js'
import { type LoaderDependencies, TableLoader } from './table-loader.js'

/** All the tables that one process is loading, under one byte budget and one bound on concurrent loads. */
export class Pipeline implements Intake {
  readonly budget: Budget
  /** By topic, while this process owns it. */
  readonly topics = new Map<string, TopicLoader>()
  /** By input, for sources that make their own batches. */
  readonly writers = new Map<string, TableLoader>()
  readonly #connector: Connector
  readonly #schemas: SchemaSource | undefined
  readonly #deps: LoaderDependencies
  readonly #latest = new Map<string, TopicLoader>()
  readonly #wakeTopics = (): void => this.topics.forEach((each) => each.topic.wake())

  constructor(
    connector: Connector,
    destination: Destination,
    schemas: SchemaSource | undefined,
    context: Context,
    confirmSettings?: LoaderDependencies['confirmSettings'],
  ) {
    this.#connector = connector
    this.#schemas = schemas
    const slots = pLimit(connector.batch.concurrentLoads)
    this.#deps = {
      connector: connector.name,
      destination,
      slots: (step) => slots(step).finally(this.#wakeTopics),
      context,
      confirmSettings,
    }
    this.budget = new Budget(connector.batch.memory, slots)
    setMaxListeners(0, context.signal)
  }

  /** Of every table that this process has now. */
  get loaders(): TableLoader[] {
    return [...[...this.topics.values()].map(({ loader }) => loader), ...this.writers.values()]
  }

  openTopic(topic: OwnedTopic): RecordSink {
    const previous = this.#latest.get(topic.name)?.close()
    const closing = new AbortController()
    const context = alsoStoppedBy(this.#deps.context, closing.signal)
    const loader = new TableLoader(tableSettings(this.#connector, topic.name), { ...this.#deps, context })
    const deps = {
      budget: this.budget,
      schemas: this.#schemas,
      maxDeadLettersInARow: this.#connector.deadLetters.maxInARow,
      context,
      beforeLoad: spellingCheck(loader, ownOptions(this.#connector, topic.name), context),
      onRoom: this.#wakeTopics,
      onClose: (): void => {
        closing.abort()
        if (this.topics.get(topic.name) === topicLoader) this.topics.delete(topic.name)
      },
    }
    const topicLoader = new TopicLoader(topic, loader, deps, previous)
    this.topics.set(topic.name, topicLoader)
    this.#latest.set(topic.name, topicLoader)
    return topicLoader
  }

  openTable(settings: TableSettings): TableWriter {
    const loader = new TableLoader(settings, this.#deps)
    this.writers.set(settings.input, loader)
    return loader
  }
}
