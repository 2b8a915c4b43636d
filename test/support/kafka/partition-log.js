import { describeBatch, encodeMarker, recordTimes } from './batches.js'

/** One partition's batches, in memory, as their producers sent them. */
export class PartitionLog {
  start = 0
  end = 0
  epoch = 0
  #leader
  /** Where each epoch that this log knows of began. */
  #epochs = [{ epoch: 0, start: 0 }]
  #batches = []
  /** The first offset of each open transaction, by producer. */
  #open = new Map()
  #aborted = []
  #onChange

  constructor(leader, onChange) {
    this.#leader = leader
    this.#onChange = onChange
  }

  /** A broker's id, or -1 for none. Setting it is a clean election. */
  get leader() {
    return this.#leader
  }

  set leader(nodeId) {
    this.#leader = nodeId
    this.#epochs.push({ epoch: ++this.epoch, start: this.end })
    this.#onChange()
  }

  /** Elects a replica that has only the batches before `offset`. */
  electUncleanly(nodeId, offset) {
    this.end = this.#batches.splice(this.#indexOf(offset))[0]?.offset ?? this.end
    this.#epochs = this.#epochs.filter(({ start }) => start < this.end)
    this.#aborted = this.#aborted.filter(({ markerOffset }) => markerOffset < this.end)
    this.leader = nodeId
  }

  endOfEpoch(asked) {
    if (asked === this.epoch) return { epoch: asked, offset: this.end }
    const later = this.#epochs.find(({ epoch }) => epoch > asked)
    if (!later) return { epoch: -1, offset: -1 }
    const { epoch = asked } = this.#epochs.findLast((each) => each.epoch <= asked) ?? {}
    return { epoch, offset: Math.max(later.start, this.start) }
  }

  /** As compaction does, removes the batches from `from` up to but not including `until`. */
  compact(from, until) {
    this.#batches = this.#batches.filter(({ offset }) => offset < from || offset >= until)
  }

  /** The log as it is now, which no later change reaches. */
  copy() {
    const copy = Object.assign(new PartitionLog(this.#leader, this.#onChange), this)
    ;[copy.#batches, copy.#epochs, copy.#aborted] = [[...this.#batches], [...this.#epochs], [...this.#aborted]]
    return copy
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
    bytes.writeInt32BE(this.epoch, 12)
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
