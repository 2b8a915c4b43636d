import { describeBatch, encodeMarker, recordTimes } from './batches.js'

/** One partition's batches, in memory, as their producers sent them. */
export class PartitionLog {
  start = 0
  end = 0
  /** A broker's id, or -1 for none. */
  leader
  #batches = []
  /** The first offset of each open transaction, by producer. */
  #open = new Map()
  #aborted = []
  #onChange

  constructor(leader, onChange) {
    this.leader = leader
    this.#onChange = onChange
  }

  get stableEnd() {
    return Math.min(this.end, ...this.#open.values())
  }

  /** Takes one batch, and returns its offset. */
  append(bytes) {
    const offset = this.end
    const { span, producerId, opensTransaction, maxTimestamp } = describeBatch(bytes)
    if (opensTransaction && !this.#open.has(producerId)) this.#open.set(producerId, offset)
    bytes.writeBigInt64BE(BigInt(offset))
    this.#batches.push({ bytes, offset, next: (this.end += span), maxTimestamp })
    this.#onChange()
    return offset
  }

  endTransaction(producerId, isCommitted) {
    const firstOffset = this.#open.get(producerId)
    if (!this.#open.delete(producerId)) return
    if (!isCommitted) this.#aborted.push({ producerId, firstOffset, markerOffset: this.end })
    this.append(encodeMarker(producerId, isCommitted))
  }

  deleteBefore(offset) {
    this.start = Math.max(this.start, offset)
    this.#batches.splice(0, this.#indexOf(this.start))
    this.#onChange()
  }

  offsetAt(timeMs) {
    for (const { bytes, offset, maxTimestamp } of this.#batches) {
      if (maxTimestamp < timeMs) continue
      for (const record of recordTimes(bytes))
        if (record.timeMs >= timeMs && offset + record.delta >= this.start) return offset + record.delta
    }
    return -1
  }

  /** As Kafka does, cuts the last batch off at the limit, unless it is the first of the whole response. */
  read(from, until, maxBytes, isFirst) {
    const records = []
    let [size, next] = [0, from]
    for (let index = this.#indexOf(from); this.#batches[index]?.offset < until; index++) {
      const batch = this.#batches[index]
      const room = isFirst && !size ? Infinity : maxBytes - size
      if (room <= 0 || (!size && batch.bytes.length > room)) break
      records.push(batch.bytes.length > room ? batch.bytes.subarray(0, room) : batch.bytes)
      size += records.at(-1).length
      next = batch.next
    }
    const aborted = this.#aborted.filter(({ firstOffset, markerOffset }) => markerOffset >= from && firstOffset < next)
    return { records, size, aborted }
  }

  #indexOf(offset) {
    let [low, high] = [0, this.#batches.length]
    while (low < high) {
      const middle = (low + high) >> 1
      if (this.#batches[middle].next > offset) high = middle
      else low = middle + 1
    }
    return low
  }
}
