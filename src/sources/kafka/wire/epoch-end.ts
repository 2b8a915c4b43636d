import { topicFailure } from './failures.js'
import type { TopicPartition } from './fetch.js'
import { type Link, LOOKUP_TIMEOUT_MS } from './link.js'

/** Since this version a consumer may ask; before, only brokers could. */
const VERSION = 3
const CONSUMER = -1

/**
 * Where the records of a leader epoch end in the leader's log (KIP-320). If the log has none of that epoch, the answer
 * is for an earlier one. Undefined if the broker cannot tell.
 */
export async function endOfEpoch(
  link: Link,
  { topic, partition }: TopicPartition,
  { epoch, currentEpoch }: { epoch: number; currentEpoch: number },
): Promise<{ epoch: number; offset: number } | undefined> {
  if (!(await link.offers('OffsetForLeaderEpoch', VERSION))) return undefined
  const { errorCode, ...end } = await link.exchange({
    api: 'OffsetForLeaderEpoch',
    version: VERSION,
    isFlexible: false,
    timeoutMs: LOOKUP_TIMEOUT_MS,
    encode(request) {
      request.encoder.writeInt32(CONSUMER)
      request.structures([topic], () => {
        request.string(topic)
        request.structures([partition], () =>
          request.encoder.writeInt32(partition).writeInt32(currentEpoch).writeInt32(epoch),
        )
      })
    },
    decode(response) {
      response.int32() // Throttle
      const [answer] = response
        .structures(() => {
          response.string()
          return response.structures(() => {
            const code = response.int16()
            response.int32() // Partition
            return { errorCode: code, epoch: response.int32(), offset: response.int64() }
          })
        })
        .flat()
      return answer ?? { errorCode: 0, epoch: -1, offset: -1 }
    },
  })
  if (errorCode) throw topicFailure(topic, errorCode)
  return end.offset < 0 ? undefined : end
}
