// A made-up database with one table. It knows nothing of topics, and says what a copy of it should hold in each mode.

/** `keyed` tables have the key `id`. The others only take inserts, of which some are equal. */
export class SourceDatabase {
  /** Each is a list of statements, and each statement a list of `{ op, id, v }`. */
  transactions = []
  #rows = new Map()
  #deleted = new Map()
  #versions = []
  #inserted = []
  #values = 0
  #random
  #options

  constructor(random, { keyed = true, keys = 8, truncates = true } = {}) {
    this.#random = random
    this.#options = { keyed, keys, truncates }
  }

  /** Runs a transaction, and returns it. */
  commit() {
    const statements = Array.from({ length: 1 + this.#random.below(3) }, () => this.#statement())
    this.transactions.push(statements)
    return statements
  }

  /** Its rows as they are now. A copy takes each as a change. */
  snapshot() {
    return [...this.#rows].map(([id, v]) => this.#apply({ op: 'r', id, v }))
  }

  /** Sorted lines of `id v`, and of whether the row is live. */
  expected(mode) {
    const lines = (rows, isLive) => [...rows].map(([id, v]) => `${id} ${v} ${isLive}`)
    const live = lines(this.#rows, true)
    if (mode === 'append') return lines(this.#inserted, true).sort()
    return [...live, ...lines({ 'soft-delete': this.#deleted, history: this.#versions }[mode] ?? [], false)].sort()
  }

  #statement() {
    const [random, { keyed, keys, truncates }] = [this.#random, this.#options]
    const value = () => `v${++this.#values}`
    if (!keyed) {
      const v = value()
      const rows = Array.from({ length: random.pick([1, 1, 4]) }, () => [random.below(2), v])
      this.#inserted.push(...rows)
      return rows.map(([id]) => ({ op: 'c', id, v }))
    }
    const id = random.below(keys)
    const free = [...Array(Math.min(keys, 20)).keys()].filter((each) => !this.#rows.has(each))
    const roll = random()
    const changes =
      truncates && roll < 0.04
        ? [{ op: 't' }]
        : roll < 0.15 && free.length > 1
          ? free.slice(0, 3).map((each) => ({ op: 'c', id: each, v: value() }))
          : !this.#rows.has(id)
            ? [{ op: 'c', id, v: value() }]
            : roll < 0.35
              ? [{ op: 'd', id }]
              : [{ op: 'u', id, v: value() }]
    return changes.map((change) => this.#apply(change))
  }

  #apply(change) {
    const { op, id, v } = change
    for (const each of op === 't' ? [...this.#rows.keys()] : this.#rows.has(id) ? [id] : []) {
      this.#versions.push([each, this.#rows.get(each)])
      this.#deleted.set(each, this.#rows.get(each))
      this.#rows.delete(each)
    }
    if (v !== undefined) {
      this.#rows.set(id, v)
      this.#deleted.delete(id)
    }
    return change
  }
}
