import assert from 'node:assert/strict'
import { setTimeout as sleep } from 'node:timers/promises'
import { readRows } from '#src/connector/reading.js'

const PACE_MS = 1500

const withoutNulls = (row) => Object.fromEntries(Object.entries(row).filter(([, value]) => value !== null))

/** A downstream reader that only ever asks for what is new, and keeps its own copy of each table. */
export class Follower {
  reads = 0
  #services
  #copies
  #isFollowing = true
  #following

  constructor(services, tables) {
    this.#services = services
    this.#copies = tables.map(({ mode, name }) => ({ mode, name, rows: new Map() }))
    this.#following = this.#follow()
    this.#following.catch(() => {})
  }

  async stop() {
    this.#isFollowing = false
    await this.#following
  }

  /** Reads once more, and compares each copy with its table. */
  async check() {
    for (const copy of this.#copies) {
      await this.#readNew(copy)
      const table = new Map()
      for await (const row of readRows(this.#services, `FROM ext_onelake('own', '${copy.name}', 'dbo')`))
        table.set(this.#identityOf(copy, row), withoutNulls(row))
      // An upsert table's deletes leave nothing to read.
      const collected = [...copy.rows].filter(([identity]) => copy.mode !== 'upsert' || table.has(identity))
      assert.deepEqual(new Map(collected), table, `What is_new delivered differs from ${copy.name}`)
    }
  }

  #identityOf({ mode }, { id, region, _partition, _offset }) {
    return JSON.stringify(mode === 'append' || mode === 'history' ? [_partition, _offset] : [id, region])
  }

  async #follow() {
    for (; this.#isFollowing; await sleep(PACE_MS))
      await this.#readNew(this.#copies[this.reads++ % this.#copies.length])
  }

  async #readNew(copy) {
    const sql = `SELECT * FROM ext_onelake('own', '${copy.name}', 'dbo') WHERE is_new('${copy.name}', _loaded_at)`
    for await (const row of readRows(this.#services, sql)) {
      const identity = this.#identityOf(copy, row)
      assert.notEqual(
        copy.rows.get(identity)?.['_loaded_at'],
        row['_loaded_at'],
        `is_new repeated a row of ${copy.name}`,
      )
      copy.rows.set(identity, withoutNulls(row))
    }
  }
}
