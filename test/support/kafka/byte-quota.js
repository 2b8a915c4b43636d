/** Kafka's `consumer_byte_rate`: a response that would take the rate over it is dropped, and is not counted. */
export class ByteQuota {
  drops = 0
  #bytesASecond
  #windowMs
  #served = []

  /** Kafka's window is ten seconds. */
  constructor(bytesASecond, windowMs = 10_000) {
    this.#bytesASecond = bytesASecond
    this.#windowMs = windowMs
  }

  /** Kafka cuts the records of a response down to this. Its headers then take it over. */
  get windowBytes() {
    return Math.floor((this.#bytesASecond * this.#windowMs) / 1000)
  }

  /** Returns how long the client is to wait, or 0 if the response may go. */
  charge(recordBytes) {
    const bytes = recordBytes + 100
    this.#served = this.#served.filter(({ atMs }) => atMs > Date.now() - this.#windowMs)
    const excess = this.#served.reduce((sum, each) => sum + each.bytes, bytes) - this.windowBytes
    if (excess <= 0) this.#served.push({ atMs: Date.now(), bytes })
    else this.drops++
    return Math.max(0, Math.ceil((1000 * excess) / this.#bytesASecond))
  }
}
