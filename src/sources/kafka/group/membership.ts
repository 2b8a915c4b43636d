import type { Context } from '../../../core/context.js'
import { isTransient, messageOf } from '../../../core/errors.js'
import { retry } from '../../../core/retry.js'
import type { Cluster } from '../cluster.js'
import { Wakeup } from '../../wakeup.js'
import { kafkaCodeOf } from '../wire/failures.js'
import { REQUEST_TIMEOUT_MS } from '../wire/kafkajs.js'
import type { Address, Link } from '../wire/link.js'
import type { Share } from './assigner.js'
import { assignAll, decodeShare, encodeMember, type JoinedMember, PROTOCOL_NAME } from './protocol.js'

export interface GroupSettings {
  groupId: string
  sessionTimeoutMs: number
  /** How long a rebalance waits for members to join again, and so for one that died. */
  rebalanceTimeoutMs: number
  /** Stands for the table that a topic goes to. Members share a topic out only if they agree on it. */
  targetOf(topic: string): string
}

/** Next offsets, by topic and partition. */
export type Offsets = Map<string, Map<number, number>>

interface JoinReply {
  generationId: number
  leaderId: string
  memberId: string
  members: JoinedMember[]
}

interface CommittedReply {
  responses: { topic: string; partitions: { partition: number; offset: string }[] }[]
}

/** A heartbeat is also how a member hears of a rebalance, which waits for the slowest. */
const HEARTBEAT_MS = 500
const LEAVE_TIMEOUT_MS = 2000
const REJOIN_CODES = new Set(['REBALANCE_IN_PROGRESS', 'ILLEGAL_GENERATION', 'UNKNOWN_MEMBER_ID', 'MEMBER_ID_REQUIRED'])

/**
 * This process's place in the consumer group. It runs by itself, whatever the tables are doing. The group only divides
 * the work and shows progress: the fence keeps a member that holds on to its partitions too long from doing harm.
 */
export class Membership {
  readonly #cluster: Cluster
  readonly #settings: GroupSettings
  readonly #context: Context
  readonly #onShare: (share: Share) => void
  readonly #wakeup: Wakeup
  readonly #stop = new AbortController()
  #coordinator: Link | undefined
  #topics: ReadonlyMap<string, number> = new Map()
  #share: Share = new Map()
  #memberId = ''
  #generationId = -1
  #mustJoin = true
  #isStable = false
  #lastBeatMs = 0
  #uncommitted: Offsets = new Map()
  #afterStep: (() => void)[] = []

  constructor(cluster: Cluster, settings: GroupSettings, context: Context, onShare: (share: Share) => void) {
    this.#cluster = cluster
    this.#settings = settings
    // It outlives a stop, to commit the offsets of the loads in flight.
    this.#context = { ...context, signal: this.#stop.signal }
    this.#onShare = onShare
    this.#wakeup = new Wakeup(context.clock)
  }

  /** Whether the last share that it was given is for the topics that it now reads. */
  get isSettled(): boolean {
    return this.#isStable && !this.#mustJoin
  }

  /** Says which topics this process can read, and their partition counts. A change starts a rebalance. */
  subscribe(topics: ReadonlyMap<string, number>): void {
    if ([...topics].join() === [...this.#topics].join()) return
    this.#topics = topics
    this.#mustJoin = true
    this.#wakeup.wake()
  }

  /** Keeps membership until `leave`. */
  async run(): Promise<void> {
    while (!this.#stop.signal.aborted) {
      await retry(this.#context, () => this.#step())
      if (!this.#mustJoin) await this.#wakeup.wait(this.#nextBeatInMs)
    }
  }

  /** Offsets that cannot be committed now are kept until they can, and nobody waits for that. */
  async commit(topic: string, offsets: ReadonlyMap<number, number>): Promise<void> {
    if (!offsets.size) return
    this.#uncommitted.set(topic, new Map([...(this.#uncommitted.get(topic) ?? []), ...offsets]))
    if (this.isSettled) await this.#nextStep(HEARTBEAT_MS)
  }

  /** What any member has committed. */
  async committed(partitions: Share): Promise<Offsets> {
    const topics = [...partitions].map(([topic, each]) => ({
      topic,
      partitions: each.map((partition) => ({ partition })),
    }))
    const request = { groupId: this.#settings.groupId, topics }
    const { responses } = await this.#cluster
      .link((await this.#findCoordinator()).address, 'control')
      .send<CommittedReply>('OffsetFetch', request)
    return new Map(
      responses.map((each) => [each.topic, new Map(each.partitions.map((one) => [one.partition, Number(one.offset)]))]),
    )
  }

  /** Commits what is left, and frees this member's partitions at once. Neither is needed for safety. */
  async leave(): Promise<void> {
    const { clock } = this.#context
    const deadlineMs = clock.nowMs() + this.#settings.rebalanceTimeoutMs + LEAVE_TIMEOUT_MS
    while (this.#uncommitted.size && this.#coordinator && clock.nowMs() < deadlineMs)
      await this.#nextStep(deadlineMs - clock.nowMs())
    this.#stop.abort()
    this.#wakeup.wake()
    this.#coordinator?.close()
    if (!this.#coordinator || !this.#memberId) return
    // The usual connection may have been stuck behind a join.
    const link = this.#cluster.newLink(this.#coordinator.address)
    const left = new AbortController()
    const giveUp = (): void => link.close()
    clock.sleep(LEAVE_TIMEOUT_MS, left.signal).then(giveUp, () => {})
    await link
      .send('LeaveGroup', { groupId: this.#settings.groupId, memberId: this.#memberId })
      .catch((error: unknown) => this.#context.log.debug({}, `Could not leave the group: ${messageOf(error)}`))
    left.abort()
    link.close()
  }

  async #nextStep(longestMs: number): Promise<void> {
    const done = new Wakeup(this.#context.clock)
    this.#afterStep.push(done.wake)
    this.#wakeup.wake()
    await done.wait(longestMs)
  }

  async #step(): Promise<void> {
    const waiting = this.#afterStep.splice(0)
    try {
      const link = await this.#findCoordinator()
      if (this.#mustJoin) await this.#join(link)
      if (this.#uncommitted.size) await this.#commit(link)
      if (this.#nextBeatInMs <= 0) await this.#beat(link)
    } catch (error) {
      this.#recover(error)
    } finally {
      for (const wake of waiting) wake()
    }
  }

  #recover(error: unknown): void {
    const code = kafkaCodeOf(error) ?? ''
    // librdkafka's mock cluster gives INVALID_REQUEST to a member that syncs after its leader.
    if (REJOIN_CODES.has(code) || (code === 'INVALID_REQUEST' && !this.#isStable && this.#generationId >= 0)) {
      if (code === 'MEMBER_ID_REQUIRED') this.#memberId = ((error as Error).cause as JoinReply).memberId
      if (code === 'UNKNOWN_MEMBER_ID') this.#forgetMembership()
      this.#mustJoin = true
      this.#generationId = -1
      return
    }
    this.#mustJoin ||= !this.#isStable
    this.#coordinator?.close()
    if (!this.#stop.signal.aborted) this.#coordinator = undefined
    throw error
  }

  #forgetMembership(): void {
    this.#context.log.warn({}, 'Kafka has dropped this instance from its group, after a silence. Joining again.')
    this.#memberId = ''
    // Others have taken its partitions, and gone further.
    this.#share = new Map()
    this.#uncommitted.clear()
  }

  async #findCoordinator(): Promise<Link> {
    this.#stop.signal.throwIfAborted()
    if (this.#coordinator?.isClosed) this.#coordinator = undefined
    if (this.#coordinator) return this.#coordinator
    const request = { groupId: this.#settings.groupId, coordinatorType: 0 }
    const { coordinator } = await this.#cluster.askAny((link) =>
      link.send<{ coordinator: Address }>('GroupCoordinator', request),
    )
    this.#stop.signal.throwIfAborted()
    return (this.#coordinator ??= this.#cluster.newLink({ host: coordinator.host, port: coordinator.port }))
  }

  async #join(link: Link): Promise<void> {
    const { groupId, sessionTimeoutMs: sessionTimeout, rebalanceTimeoutMs: rebalanceTimeout } = this.#settings
    const options = { timeoutMs: REQUEST_TIMEOUT_MS + Math.max(sessionTimeout, rebalanceTimeout) }
    this.#mustJoin = this.#isStable = false
    const targets = [...this.#topics.keys()].map(this.#settings.targetOf)
    const groupProtocols = [
      { name: PROTOCOL_NAME, metadata: encodeMember({ topics: this.#topics, held: this.#share, targets }) },
    ]
    const { generationId, leaderId, memberId, members } = await link.send<JoinReply>(
      'JoinGroup',
      { groupId, sessionTimeout, rebalanceTimeout, memberId: this.#memberId, protocolType: 'consumer', groupProtocols },
      options,
    )
    this.#memberId = memberId
    this.#generationId = generationId
    const { memberAssignment } = await link.send<{ memberAssignment: Buffer }>(
      'SyncGroup',
      { groupId, generationId, memberId, groupAssignment: memberId === leaderId ? this.#assign(members) : [] },
      options,
    )
    this.#share = decodeShare(memberAssignment)
    this.#isStable = true
    this.#lastBeatMs = this.#context.clock.nowMs()
    this.#onShare(this.#share)
  }

  #assign(members: readonly JoinedMember[]): object[] {
    const { assignments, isMixed } = assignAll(members)
    const cause = `Instances named ${this.#settings.groupId} load the same topics into different tables.`
    const effect =
      'Each table gets all its records, but lag tools show a mix of their offsets. Give each connector its own name.'
    if (isMixed) this.#context.log.warn({}, `${cause} ${effect}`)
    return assignments
  }

  /** A clock that is set back must not silence the heartbeat. */
  get #nextBeatInMs(): number {
    const sinceMs = Math.abs(this.#context.clock.nowMs() - this.#lastBeatMs)
    return Math.min(HEARTBEAT_MS, this.#settings.sessionTimeoutMs / 4) - sinceMs
  }

  #ask(link: Link, api: 'Heartbeat' | 'OffsetCommit', rest?: object): Promise<unknown> {
    const { groupId, sessionTimeoutMs } = this.#settings
    const request = { groupId, groupGenerationId: this.#generationId, memberId: this.#memberId, ...rest }
    return link.send(api, request, { timeoutMs: Math.max(sessionTimeoutMs, LEAVE_TIMEOUT_MS) })
  }

  async #beat(link: Link): Promise<void> {
    await this.#ask(link, 'Heartbeat')
    this.#lastBeatMs = this.#context.clock.nowMs()
  }

  async #commit(link: Link): Promise<void> {
    const sent = [...this.#uncommitted]
    const topics = sent.map(([topic, offsets]) => ({
      topic,
      partitions: [...offsets]
        .filter(([partition]) => this.#share.get(topic)?.includes(partition))
        .map(([partition, offset]) => ({ partition, offset })),
    }))
    try {
      const owned = topics.filter(({ partitions }) => partitions.length)
      if (owned.length) await this.#ask(link, 'OffsetCommit', { topics: owned })
    } catch (error) {
      const code = kafkaCodeOf(error)
      if (isTransient(error) && (!code || REJOIN_CODES.has(code) || /COORDINATOR|LOAD_IN_PROGRESS/.test(code)))
        throw error
      this.#context.log.warn(
        {},
        `The group's offsets were not updated, which only lag tools notice: ${messageOf(error)}`,
      )
    }
    for (const [topic, offsets] of sent) if (this.#uncommitted.get(topic) === offsets) this.#uncommitted.delete(topic)
  }
}
