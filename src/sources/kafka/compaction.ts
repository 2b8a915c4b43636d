import type { RecordIdentity } from '../../core/checkpoint.js'
import { SyncError } from '../../core/errors.js'
import type { Cluster } from './cluster.js'
import { topicFailure, UNKNOWN_TOPIC } from './wire/failures.js'
import type { TopicPartition } from './wire/fetch.js'

interface ConfigsReply {
  resources: { errorCode: number; configEntries: { configName: string; configValue: string | null }[] }[]
}

const TOPIC_RESOURCE = 2
const [POLICY, RETENTION] = ['cleanup.policy', 'delete.retention.ms']
const ASKED_AGAIN_MS = 60_000
/** Kafka's default is a day, but a topic may have any. No consumer could count on less than this. */
const ASSUMED_LIFE_MS = 60_000

/**
 * From when on the tombstones that matter after this record have been ageing. Each was written after it,
 * and can matter only if reading had begun. Undefined where nothing has been read.
 */
export const deletesSinceMs = (last: RecordIdentity | undefined): number | undefined =>
  last && Math.max(last.timestampMs, last.deletesSinceMs ?? 0)

/** How long a topic keeps its tombstones: for ever if it is not compacted. */
export interface TombstoneLife {
  ms: number
  /** Neither Kafka nor the connector file tells. */
  isAssumed?: true
}

export function lostDeletes(
  { topic, partition }: TopicPartition,
  offset: number,
  { isAssumed }: TombstoneLife,
): SyncError {
  const removed = `Compaction has removed unread records after offset ${offset} of partition ${partition} of ${topic}`
  const cause = isAssumed
    ? `Kafka does not tell how long its tombstones live (${RETENTION})`
    : `they may be older than its tombstones live (${RETENTION})`
  const remedy = isAssumed
    ? 'Grant DescribeConfigs on the topic, or set source.deleteRetention, and start again.'
    : 'Go on with onelake-sync reset FILE TABLE --accept-gap, then take a new snapshot, with onSnapshot: replace or followed by onelake-sync prune.'
  const message = `${removed}, and ${cause}, so deleted rows may still be in the table. ${remedy}`
  return new SyncError('POSITION_OUT_OF_RANGE', message)
}

/** Asks how long compacted topics keep their tombstones. Only a topic with missing offsets is ever asked about. */
export class TombstoneLives {
  readonly #cluster: Cluster
  readonly #known = new Map<string, { life: TombstoneLife; atMs: number }>()

  constructor(cluster: Cluster) {
    this.#cluster = cluster
  }

  async of(topic: string): Promise<TombstoneLife> {
    const { clock } = this.#cluster.context
    const known = this.#known.get(topic)
    if (known && clock.nowMs() - known.atMs < ASKED_AGAIN_MS) return known.life
    const life = await this.#ask(topic)
    this.#known.set(topic, { life, atMs: clock.nowMs() })
    return life
  }

  async #ask(topic: string): Promise<TombstoneLife> {
    const settings = await this.#settingsOf(topic)
    if (settings?.get(POLICY)?.includes('compact') === false) return { ms: Infinity }
    const ms = settings?.get(RETENTION) ?? this.#cluster.settings.deleteRetentionMs
    return ms === undefined ? { ms: ASSUMED_LIFE_MS, isAssumed: true } : { ms: Number(ms) }
  }

  /** Undefined if the broker will not tell. */
  #settingsOf(name: string): Promise<Map<string, string | null> | undefined> {
    return this.#cluster.askAny(async (link) => {
      if (!(await link.offers('DescribeConfigs', 0))) return undefined
      const request = { resources: [{ type: TOPIC_RESOURCE, name, configNames: [POLICY, RETENTION] }] }
      const [told] = (await link.send<ConfigsReply>('DescribeConfigs', request, { lenient: true })).resources
      // A broker may not have heard of a new topic yet.
      if (told?.errorCode === UNKNOWN_TOPIC) throw topicFailure(name, told.errorCode)
      if (!told || told.errorCode) return undefined
      return new Map(told.configEntries.map(({ configName, configValue }) => [configName, configValue]))
    })
  }
}
