import assert from 'node:assert/strict'
import { seeded } from '../support/random.js'
import { SimulatedDebezium } from '../support/simulated-debezium.js'
import { SourceDatabase } from '../support/source-database.js'
import { Flow } from './flow.js'
import { createTopic } from './traffic.js'

const PACE_MS = 300

/** As `Traffic`, but each table has a database of its own, which a simulated Debezium plays into the topic. */
export class DatabaseTraffic extends Flow {
  tables = []
  schemas = {}
  #kafka

  static async create(kafka, prefix, seed, modes) {
    const traffic = new DatabaseTraffic(PACE_MS)
    traffic.#kafka = kafka
    for (const [index, mode] of modes.entries()) {
      const [random, keyed, name] = [seeded(seed + index), mode !== 'append', mode.replace('-', '_')]
      // A truncate that overtakes a new partition's records takes their versions with it.
      const database = new SourceDatabase(random, { keyed, keys: 30, truncates: mode === 'upsert' })
      const debezium = new SimulatedDebezium(database, random, { keyed, partitions: 2 })
      const place = await createTopic(kafka, `${prefix}.${name}`, 2)
      traffic.tables.push({ mode, name, ...place, database, debezium, sent: [] })
    }
    return traffic
  }

  sendSome() {
    return this.sendToAll()
  }

  sendToAll() {
    return this.toAll((debezium) => debezium.stream())
  }

  /** Lets something happen to each table's Debezium, and sends what follows. */
  toAll(happen) {
    return this.whilePaused(async () => {
      for (const table of this.tables) {
        happen(table.debezium)
        await this.#send(table)
      }
    })
  }

  /** `rows` are in the form of `modelRows`. */
  check({ mode, name, database }, rows) {
    const isLive = (row) => row._deleted !== 'true' && row._valid_to === undefined
    const found = rows.map((row) => `${row.id} ${row.v} ${isLive(row)}`).sort()
    assert.deepEqual(found, database.expected(mode), `dbo.${name} differs from its database`)
  }

  async #send({ topic, debezium, sent, ends }) {
    if (debezium.partitions > ends.length) {
      await this.#kafka.addPartitions(topic, debezium.partitions)
      while (ends.length < debezium.partitions) ends.push(0)
    }
    // One at a time, so that none overtakes another.
    for (const record of debezium.records.slice(sent.length)) {
      await this.#kafka.produce(topic, [record])
      sent.push({ ...record, offset: ends[record.partition]++, event: {} })
    }
  }
}

/** Each resolves once its records are loaded. */
export const DEBEZIUM_FAULTS = {
  'Debezium repeats': (rig) => causeRepeats(rig, {}),
  'Debezium repeats into new partitions': (rig) => causeRepeats(rig, { repartitions: true }),
  async 'partitions are added to a backlog'({ instances, traffic, untilCaughtUp }) {
    await instances.kill()
    await traffic.toAll((debezium) => {
      for (let left = 20; left > 0; left--) {
        if (left === 10) debezium.repartition()
        debezium.stream()
      }
    })
    instances.start()
    await untilCaughtUp()
    assert.ok(traffic.tables.every(({ ends }) => ends.at(-1) > 0))
  },
  async 'the database fails over'({ traffic, untilCaughtUp }) {
    await traffic.toAll((debezium) => (debezium.failOver(), debezium.stream()))
    await untilCaughtUp()
  },
}

async function causeRepeats({ instances, traffic, until, untilCaughtUp }, options) {
  // A table with no key has no tombstones, so it skips nothing else.
  const skipped = () =>
    instances.all
      .flatMap(({ loads }) => loads)
      .reduce((sum, load) => sum + (load.table === 'dbo.append' ? load.skipped : 0), 0)
  const before = skipped()
  await traffic.toAll((debezium) => debezium.crash(options))
  await until('repeats to be skipped', () => skipped() > before)
  await untilCaughtUp()
}
