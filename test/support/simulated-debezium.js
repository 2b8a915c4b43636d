// Plays a `SourceDatabase` into a topic as Debezium would: it crashes and repeats, snapshots again, fails over, and
// meets new partitions.

import { START_MS } from './logged-event.js'

const hex = (value, digits) => value.toString(16).padStart(digits, '0')
const lsnOf = (place) => `${hex(39 + (place >> 10), 8)}:${hex((place >> 4) & 63, 8)}:${hex(place & 15, 4)}`

/**
 * Each database's position. `commit` rises with each transaction; `place` is where the statement was written, which in
 * an interleaved transaction is before earlier commits; `row` counts within the statement.
 */
export const POSITIONS = {
  postgresql: ({ previous, commit, place }) => ({ sequence: `["${previous}","${place}"]`, lsn: place, txId: commit }),
  mysql: ({ commit, statement, row }) => ({
    file: `binlog.${String(8 + (commit >> 10)).padStart(2, '0')}`,
    pos: (commit & 1023) + statement,
    row,
  }),
  sqlserver: ({ commit, place, row }) => ({
    commit_lsn: lsnOf(commit),
    change_lsn: lsnOf(place),
    event_serial_no: row + 1,
  }),
  oracle: ({ commit, place }) => ({ commit_scn: String(commit), scn: String(place) }),
  mongodb: ({ commit }) => ({ ord: commit }),
}

export class SimulatedDebezium {
  /** In the order of sending, each `{ partition, timestampMs, key, value, headers }`. */
  records = []
  /** How often each thing has happened. */
  counts = { repeats: 0, lost: 0, snapshots: 0, failovers: 0, repartitions: 0, clockSteps: 0 }
  partitions
  #database
  #random
  #options
  /** The transactions since the last point to which it cannot go back, as events. */
  #log = []
  #commit = 5000
  #databaseMs = START_MS
  #latestMs = START_MS
  #nowMs = START_MS
  #run = 1

  constructor(
    database,
    random,
    { connector = 'postgresql', partitions = 1, keyed = true, namesRuns = true, pausesToRepartition } = {},
  ) {
    this.#database = database
    this.#random = random
    this.#options = { connector, keyed, namesRuns, pausesToRepartition }
    this.partitions = partitions
  }

  /** The database commits a transaction, and it is sent. */
  stream() {
    for (const event of this.#transaction()) this.#send(event)
  }

  /** With `loses`, what was on its way to one partition never arrives. Then it sends all again from an earlier point. */
  crash({ loses = false, repartitions = false } = {}) {
    for (let left = 2 + this.#random.below(2); left > 0; left--) this.stream()
    const from = Math.max(0, this.#log.length - 2 - this.#random.below(4))
    const lostPartition = loses ? this.#random.below(this.partitions) : -1
    for (const event of [...this.#transaction(), ...this.#transaction()]) this.#send(event, lostPartition)
    if (repartitions) this.repartition()
    this.#restart()
    const again = this.#log.slice(from).flat()
    // It may die once more, on its way.
    if (!loses && this.#random.chance(0.3)) {
      for (const event of this.#log.slice(from, from + 2).flat()) this.#send(event)
      this.#restart()
    }
    for (const event of again) this.#send(event)
    this.counts.repeats += again.length
  }

  repartition() {
    this.partitions++
    if (this.#options.pausesToRepartition) this.#nowMs++
    this.counts.repartitions++
  }

  snapshot() {
    this.#restart()
    const rows = this.#database.snapshot()
    const position = this.#position({
      previous: this.#commit,
      commit: this.#commit,
      place: this.#commit,
      statement: 0,
      row: 0,
    })
    rows.forEach((row, index) =>
      this.#send({ ...row, source: { ...position, snapshot: index === rows.length - 1 ? 'last' : 'true' } }),
    )
    this.#nowMs++
    this.#log = []
    this.counts.snapshots++
  }

  /** Another server's log starts lower. MongoDB's positions are the cluster's. */
  failOver() {
    if (this.#options.connector !== 'mongodb') this.#commit = Math.max(100, this.#commit - 500)
    this.#databaseMs = this.#latestMs + 2000
    this.#restart()
    this.#log = []
    this.counts.failovers++
  }

  stepClock() {
    if (this.#options.connector !== 'mongodb') this.#databaseMs -= 3000
    this.counts.clockSteps++
  }

  #restart() {
    this.#run++
    this.#nowMs += 5000
  }

  #position(facts) {
    const { connector } = this.#options
    const isCoarse = connector !== 'postgresql' && connector !== 'sqlserver'
    const atMs = isCoarse ? Math.floor(this.#databaseMs / 1000) * 1000 : this.#databaseMs
    return {
      connector,
      name: 'shop',
      db: 'shop',
      schema: 'public',
      table: 't',
      ts_ms: atMs,
      ...POSITIONS[connector](facts),
    }
  }

  #transaction() {
    const random = this.#random
    const previous = this.#commit
    const commit = (this.#commit += 16)
    this.#databaseMs += random.pick([0, 1, 300])
    this.#latestMs = Math.max(this.#latestMs, this.#databaseMs)
    const first = previous + random.pick([1, 1, -11, -23])
    const events = this.#database.commit().flatMap((changes, statement) =>
      changes.map((change, row) => ({
        ...change,
        source: this.#position({ previous, commit, place: first + statement, statement, row }),
      })),
    )
    this.#log.push(events)
    return events
  }

  #send({ op, id, v, source }, lostPartition = -1) {
    const { connector, keyed, namesRuns } = this.#options
    // Many share a millisecond, but for MongoDB's, whose positions cannot settle a tie within a transaction.
    const pauseMs = connector === 'mongodb' || this.#random.chance(0.2) ? 1 : 0
    const timestampMs = (this.#nowMs = Math.max(this.#nowMs + pauseMs, this.#latestMs + 10))
    const hasKey = keyed && op !== 't'
    const partition = hasKey ? id % this.partitions : this.#random.below(this.partitions)
    if (partition === lostPartition) return void this.counts.lost++
    const row = op === 't' ? null : { id, v: v ?? null }
    const value = { before: op === 'd' ? row : null, after: op === 'd' ? null : row, source, op, ts_ms: timestampMs }
    const headers = namesRuns ? { '__debezium.context.runId': `run-${this.#run}` } : undefined
    const record = { partition, timestampMs, key: hasKey ? JSON.stringify({ id }) : null, headers }
    this.records.push({ ...record, value: JSON.stringify(value) })
    if (op === 'd') this.records.push({ ...record, value: null })
  }
}
