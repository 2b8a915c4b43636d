import { tableSettings } from '#src/config/table-settings.js'
import { packRun } from '#src/core/records.js'
import { ChangeReader } from '#src/changes/change-reader.js'
import { readDeadLetters } from '#src/pipeline/dead-letters.js'
import { Pipeline } from '#src/pipeline/pipeline.js'
import { servicesIn, sqlIn } from './in-process.js'
import { zigzag } from './numbers.js'
import { startRegistry } from './registry.js'
import { scratch } from './scratch.js'

const bytesOf = (part) => (part === null || part === undefined ? null : Buffer.from(part))

/** Records `{ key, value, headers, timestampMs }` as one run of partition 0, from `from` on. */
export function runOf(records, from, partition = 0) {
  const loose = records.map(({ key, value, headers, timestampMs }, offset) => {
    const parts = Object.entries(headers ?? {})
      .flat()
      .map(bytesOf)
    const encoded = Buffer.concat([zigzag(parts.length / 2), ...parts.flatMap((part) => [zigzag(part.length), part])])
    return { offset, timestampMs, key: bytesOf(key), value: bytesOf(value), headers: encoded }
  })
  return packRun(partition, from, loose.slice(from))
}

/** Feeds a sink until it has loaded all the records of partition 0, or is over. */
export async function feed(pipeline, records, topic = {}) {
  let wake = () => {}
  const facts = {
    name: 't',
    partitions: [0],
    log: { ranges: async () => [] },
    named: true,
    verify: async () => {},
    acknowledge: async () => {},
  }
  const sink = pipeline.openTopic({ ...facts, ...topic, wake: () => wake() })
  while (!sink.isOver) {
    const bookmark = sink.wanted()?.get(0)
    if (!bookmark) await new Promise((resolve) => (wake = resolve))
    else if ((bookmark.next ?? 0) < records.length) sink.accept(runOf(records, bookmark.next))
    else if (await sink.drain()) break
  }
  await sink.drain()
  await sink.close()
}

/**
 * A table `dbo.t` in a new embedded warehouse, loaded through the real pipeline from records of any bytes, with no
 * broker. `load` appends records and runs a new pipeline over them, as a restart would.
 */
export async function tableInMemory({ schemas, table = {}, topic, settings } = {}) {
  const folder = scratch()
  const registry = schemas && (await startRegistry(schemas))
  const source = {
    type: 'kafka',
    brokers: ['127.0.0.1:1'],
    topics: ['t'],
    ...(registry && { schemaRegistry: { url: registry.url } }),
  }
  const records = []
  const open = (changes) => servicesIn(folder, { source, tables: { t: { ...table, ...changes } }, ...settings })
  return {
    folder,
    registry,
    sql: (...statements) => sqlIn(folder, ...statements),
    /** Returns the error that stopped the table, if one did. */
    async load(more, tableChanges) {
      records.push(...more)
      const services = open(tableChanges)
      const destination = await services.destination()
      let stop
      services.context.events.on('stopped', ({ error }) => (stop = error))
      await feed(
        new Pipeline(services.connector, destination, services.schemaRegistry(), services.context),
        records,
        topic,
      )
      await destination.close()
      return stop
    },
    async deadLetters() {
      const services = open()
      const letters = []
      for await (const letter of readDeadLetters((await services.destination()).lake, services.connector.name))
        letters.push(letter)
      return letters.sort((a, b) => a.offset - b.offset)
    },
  }
}

/** A decoder for a table that does not exist yet, with no destination. */
export function readerFor(table, schemas) {
  const settings = tableSettings(servicesIn('/nowhere', { tables: { t: table } }).connector, 't')
  return new ChangeReader({ settings, state: {}, forbiddenInNames: undefined }, schemas)
}
