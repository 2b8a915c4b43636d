import type { Context } from '../../core/context.js'
import { isTransient, SyncError } from '../../core/errors.js'
import { getOrAdd } from '../../core/once.js'
import { BrokerPoll } from './broker-poll.js'
import { freshestView, isSameAddress, listsBroker, type ToldView } from './freshest-view.js'
import { Quota } from './quota.js'
import { missingTopic } from './topic-choice.js'
import type { FetchLimits, FetchPosition, FetchResponse, TopicPartition } from './wire/fetch.js'
import { type Address, Link, type OpenSocket, type SecuritySource } from './wire/link.js'
import { type ClusterView, type Leadership, viewFrom } from './wire/metadata.js'
import { threadedSocket } from './wire/socket-thread.js'

export interface ClusterSettings {
  brokers: readonly Address[]
  security: SecuritySource
  /** The topics to describe; by default, all. */
  topics?: readonly string[]
  /** The topics' `delete.retention.ms`, for where the brokers do not tell it. */
  deleteRetentionMs?: number | undefined
}

/** A broker answers a connection's requests in order, so each kind that may wait has a connection of its own. */
export type Purpose = 'control' | 'fetch' | 'scan'

/** The brokers, and who leads what. Methods make one attempt, and a failure for one topic is that topic's alone. */
export class Cluster implements ClusterView {
  topics: ClusterView['topics'] = new Map()
  brokers: ClusterView['brokers'] = new Map()
  readonly context: Context
  readonly settings: ClusterSettings
  readonly #poll: BrokerPoll
  /** The shared ones, by purpose and address. */
  readonly #links = new Map<string, Link>()
  readonly #ownLinks = new Set<Link>()
  readonly #quotas = new Map<string, Quota>()
  /** The broker whose view is held. */
  #trusted: Address | undefined
  #refreshes = 0
  #refreshing: Promise<void> | undefined
  #isClosed = false

  constructor(settings: ClusterSettings, context: Context) {
    this.settings = settings
    this.context = context
    this.#poll = new BrokerPoll(context)
  }

  /** A connection that the caller closes, unless its broker leaves the cluster first. */
  newLink(address: Address, openSocket?: OpenSocket): Link {
    const link = new Link(address, this.settings.security, this.context.clock, openSocket)
    for (const each of this.#ownLinks) if (each.isClosed) this.#ownLinks.delete(each)
    this.#ownLinks.add(link)
    return link
  }

  link({ host, port }: Address, purpose: Purpose): Link {
    const id = `${purpose} ${host}:${port}`
    let link = this.#links.get(id)
    if (!link || link.isClosed)
      this.#links.set(id, (link = this.newLink({ host, port }, purpose === 'control' ? undefined : threadedSocket)))
    if (this.#isClosed) link.close()
    return link
  }

  /** The answer of any one broker, preferably the one whose view is held. */
  async askAny<T>(question: (link: Link) => Promise<T>): Promise<T> {
    const [answer] = await this.#ask([...this.#inTurn(this), ...this.settings.brokers], 1, question)
    return answer!
  }

  refresh(): Promise<void> {
    return (this.#refreshing ??= this.#refresh().finally(() => (this.#refreshing = undefined)))
  }

  partitionsOf(topic: string): TopicPartition[] {
    const leaders = this.topics.get(topic)
    return Array.isArray(leaders) ? leaders.map((_, partition) => ({ topic, partition })) : []
  }

  /** Undefined if there is no such partition. */
  leadershipOf({ topic, partition }: TopicPartition): Leadership | undefined {
    const leaders = this.topics.get(topic)
    return Array.isArray(leaders) ? leaders[partition] : undefined
  }

  leaderOf(place: TopicPartition): number | undefined {
    const nodeId = this.leadershipOf(place)?.nodeId
    return nodeId !== undefined && this.brokers.has(nodeId) ? nodeId : undefined
  }

  leaderLink(place: TopicPartition, purpose: Purpose): Link {
    const leader = this.leaderOf(place)
    if (leader !== undefined) return this.link(this.brokers.get(leader)!, purpose)
    throw this.whyNoLeader(place)
  }

  whyNoLeader({ topic, partition }: TopicPartition): SyncError {
    const leaders = this.topics.get(topic) ?? missingTopic(topic)
    if (leaders instanceof SyncError) return leaders
    return new SyncError('UNAVAILABLE', `Partition ${partition} of ${topic} has no leader. Check Kafka's brokers.`)
  }

  /** All of `wants` must have one leader. */
  fetch(purpose: Purpose, wants: readonly FetchPosition[], limits: FetchLimits): Promise<FetchResponse> {
    const link = this.leaderLink(wants[0]!, purpose)
    return getOrAdd(this.#quotas, link.name, () => new Quota(this.context)).fetch(link, wants, limits)
  }

  close(): void {
    this.#isClosed = true
    for (const link of this.#links.values()) link.close()
  }

  #ask<T>(addresses: readonly Address[], needed: number, question: (link: Link) => Promise<T>): Promise<T[]> {
    const links = addresses.map((address) => this.link(address, 'control'))
    return this.#poll.ask(links, needed, question)
  }

  /** The trusted broker first. The others take turns to come second, so that each gets to contradict it. */
  #inTurn({ brokers }: ClusterView): Address[] {
    const isTrusted = (address: Address): boolean => Boolean(this.#trusted && isSameAddress(address, this.#trusted))
    const all = [...brokers.values()]
    const others = all.filter((address) => !isTrusted(address))
    return [...all.filter(isTrusted), ...others.splice(this.#refreshes % others.length), ...others]
  }

  /** No one broker's word is taken: at first most of them are asked, and then always two. */
  async #views(): Promise<ToldView[]> {
    const { brokers: bootstrap, topics } = this.settings
    const describe = async (link: Link): Promise<ToldView> => ({
      ...(await viewFrom(link, topics)),
      from: link.address,
    })
    if (this.brokers.size)
      return this.#ask([...this.#inTurn(this), ...bootstrap], Math.min(this.brokers.size, 2), describe)
    const [first] = (await this.#ask(bootstrap, 1, describe)) as [ToldView]
    if (first.brokers.size === 1) return [first]
    // If none can be reached as advertised, the first request for records says so.
    return this.#ask(this.#inTurn(first), Math.floor(first.brokers.size / 2) + 1, describe).catch((error: unknown) => {
      if (isTransient(error)) return [first]
      throw error
    })
  }

  async #refresh(): Promise<void> {
    const views = await this.#views()
    this.#refreshes++
    const view = freshestView(views, this)
    if (!view) {
      const cause = 'The brokers that answer do not know of the latest elections.'
      throw new SyncError('UNAVAILABLE', `${cause} Check that they can reach Kafka's controllers.`)
    }
    // What waits for a broker that has left would otherwise wait out its timeout, or get answers that are out of date.
    for (const link of this.#ownLinks)
      if (listsBroker(this, link.address) && !listsBroker(view, link.address)) link.close('it has left the cluster')
    this.#trusted = view.from
    this.brokers = view.brokers
    this.topics = view.topics
  }
}
