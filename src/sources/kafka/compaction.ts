import type { RecordMark } from '../../core/checkpoint.js'
import { SyncError } from '../../core/errors.js'
import type { Cluster } from './cluster.js'
import type { Place } from './wire/fetch.js'

interface ConfigsReply {
  resources: { errorCode: number; configEntries: { configName: string; configValue: string | null }[] }[]
}

const TOPIC_RESOURCE = 2
const [POLICY, RETENTION] = ['cleanup.policy', 'delete.retention.ms']
const ASKED_AGAIN_MS = 60_000

/**
 * From when on the tombstones that matter after this mark have been ageing. Each was written after the marked record,
 * and can matter only if reading had begun. Undefined where nothing has been read.
 */
export const deletesSinceMs = (last: RecordMark | undefined): number | undefined =>
  last && Math.max(last.timestampMs, last.deletesSinceMs ?? 0)

export function lostDeletes({ topic, partition }: Place, offset: number): SyncError {
  const cause = `Compaction has removed unread records after offset ${offset} of partition ${partition} of ${topic}, and they may be older than its tombstones live (${RETENTION}), so deleted rows may still be in the table.`
  const remedy =
    'Go on with onelake-sync reset FILE TABLE --accept-gap, then take a new snapshot, with onSnapshot: replace or followed by onelake-sync prune.'
  return new SyncError('POSITION_OUT_OF_RANGE', `${cause} ${remedy}`)
}

/** Asks how long compacted topics keep their tombstones. Only a topic with missing offsets is ever asked about. */
export class TombstoneLives {
  readonly #cluster: Cluster
  readonly #known = new Map<string, { lifeMs: number; atMs: number }>()

  constructor(cluster: Cluster) {
    this.#cluster = cluster
  }

  /** Infinity if the topic is not compacted, or the broker does not tell. */
  async of(topic: string): Promise<number> {
    const { clock, log } = this.#cluster.context
    const known = this.#known.get(topic)
    if (known && clock.nowMs() - known.atMs < ASKED_AGAIN_MS) return known.lifeMs
    const settings = await this.#settingsOf(topic)
    if (!settings && !known) {
      const cause = `Offsets of ${topic} are missing, and Kafka does not tell its ${RETENTION}, so lost deletes would go unnoticed.`
      log.warn({ topic }, `${cause} Grant DescribeConfigs on the topic.`)
    }
    const lifeMs = settings?.get(POLICY)?.includes('compact') ? Number(settings.get(RETENTION) ?? Infinity) : Infinity
    this.#known.set(topic, { lifeMs, atMs: clock.nowMs() })
    return lifeMs
  }

  #settingsOf(name: string): Promise<Map<string, string | null> | undefined> {
    return this.#cluster.askAny(async (link) => {
      if (!(await link.offers('DescribeConfigs', 0))) return undefined
      const request = { resources: [{ type: TOPIC_RESOURCE, name, configNames: [POLICY, RETENTION] }] }
      const [told] = (await link.send<ConfigsReply>('DescribeConfigs', request, { lenient: true })).resources
      if (!told || told.errorCode) return undefined
      return new Map(told.configEntries.map(({ configName, configValue }) => [configName, configValue]))
    })
  }
}
