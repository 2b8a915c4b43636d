// How partitions share the room in a broker's responses.
import { getOrAdd } from '../../core/once.js'
import type { Chunk } from './read-ahead.js'
import type { PartitionState, TopicReader } from './topic-reader.js'
import type { FetchPosition } from './wire/fetch.js'
import { FETCH_BYTES } from './wire/frame-pool.js'

export interface Want extends FetchPosition {
  state: PartitionState
}

/** Kafka's default limit. */
const USUAL_BATCH_BYTES = 2 ** 20
/** Batches differ a little in size. */
const BATCH_LEEWAY = 1.1
/** Of one topic. Enough for a full batch: with short turns, many tables would share the memory and load in scraps. */
const TURN_BYTES = 4 * FETCH_BYTES

let turns = 0

/**
 * A sink needs a topic's partitions side by side, so those with a backlog share the response, in whole batches. None
 * gets more than twice its share when others are not asked for: its part would outlast its response, and be copied out.
 */
export function shareOut(wants: readonly Want[], maxBytes: number): void {
  const areSeveralBehind = wants.filter(({ offset, state }) => offset < state.end).length > 1
  const sharersByTopic = new Map<TopicReader, number>()
  for (const want of wants) {
    const { reader, leader, batchBytes: lastBatchBytes = USUAL_BATCH_BYTES } = want.state
    const isSharer = (state: PartitionState): boolean =>
      state.leader.nodeId === leader.nodeId && (reader.nextOf(state.partition) ?? state.start) < state.end
    const sharers = getOrAdd(sharersByTopic, reader, () => [...reader.states.values()].filter(isSharer).length || 1)
    const shares = Math.max(Math.min(sharers, wants.length), sharers / 2)
    const batchBytes = lastBatchBytes * BATCH_LEEWAY
    if (sharers > 1 || areSeveralBehind)
      want.maxBytes = Math.ceil(Math.max(1, Math.floor(maxBytes / shares / batchBytes)) * batchBytes)
  }
}

/** A partition with a backlog goes to the back of the queue after its turn, so quiet ones do not wait behind it. */
export function takeTurns(wants: readonly Want[], served: readonly Chunk[]): void {
  const backlogged = served.filter(({ batches, end }) => batches.next < end)
  for (const { state, batches } of backlogged) {
    state.bytesInTurn += batches.bytes.length
    if (state.bytesInTurn * state.reader.partitions.length < TURN_BYTES) continue
    state.turn = ++turns
    state.bytesInTurn = 0
  }
  if (backlogged.length) return
  // Only the first partition of a response may exceed its limit, so one with a huge batch must get to be first.
  const states = new Set(served.map(({ state }) => state))
  for (const { state, offset } of wants) if (offset < state.end && !states.has(state)) state.turn = -++turns
}
