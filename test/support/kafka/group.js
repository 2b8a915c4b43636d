import { randomUUID } from 'node:crypto'
import { ERROR } from './messages.js'

const SHORTEST_SESSION_MS = 500
const refusal = (error, memberId = '') => ({ error, generation: -1, protocol: '', leaderId: '', memberId })

/** A consumer group under Kafka's classic protocol. */
export class Group {
  state = 'Empty'
  generation = 0
  /** How many members were dropped for their silence. */
  evictions = 0
  members = new Map()
  /** By `topic partition`. */
  offsets = new Map()
  #promisedIds = new Set()
  #protocol = ''
  #rebalanceTimer

  join({ memberId, sessionMs, rebalanceMs, protocols }, version) {
    if (sessionMs < SHORTEST_SESSION_MS) return refusal(ERROR.invalidSessionTimeout)
    const [{ name, metadata }] = protocols
    if (this.members.size && name !== this.#protocol) return refusal(ERROR.inconsistentProtocol)
    if (memberId && !this.members.has(memberId) && !this.#promisedIds.delete(memberId))
      return refusal(ERROR.unknownMember)
    const id = memberId || randomUUID()
    if (!memberId && version >= 4) {
      this.#promisedIds.add(id)
      return refusal(ERROR.memberIdRequired, id)
    }
    this.#protocol = name
    const member = this.members.get(id) ?? { memberId: id }
    this.members.set(id, Object.assign(member, { sessionMs, rebalanceMs, metadata }))
    const joined = new Promise((resolve) => (member.onJoined = resolve))
    this.#rebalance()
    return joined
  }

  sync(request) {
    const error = this.check(request, 'PreparingRebalance')
    if (error) return { error }
    const member = this.members.get(request.memberId)
    if (this.state === 'Stable') return { assignment: member.assignment }
    const synced = new Promise((resolve) => (member.onSynced = resolve))
    if (request.memberId === this.#leaderId) {
      this.state = 'Stable'
      for (const { memberId, assignment } of request.assignments) this.members.get(memberId).assignment = assignment
      for (const each of this.members.values()) this.#answer(each, 'onSynced', { assignment: each.assignment })
    }
    return synced
  }

  /** The error for a member's request, if any. `busyState` is the state in which that request is turned away. */
  check({ memberId, generation }, busyState) {
    const member = this.members.get(memberId)
    if (!member) return ERROR.unknownMember
    if (generation !== this.generation) return ERROR.illegalGeneration
    this.#keepAlive(member)
    return this.state === busyState ? ERROR.rebalanceInProgress : 0
  }

  leave(memberId) {
    const member = this.members.get(memberId)
    if (!member) return ERROR.unknownMember
    this.#remove(member)
    this.#rebalance()
    return 0
  }

  describe() {
    const members = [...this.members.values()].map((member) => ({ ...member, clientId: '', host: '' }))
    return { state: this.state, protocolType: 'consumer', protocol: this.#protocol, members }
  }

  get #leaderId() {
    return this.members.keys().next().value
  }

  #answer(member, waiter, reply) {
    if (!member[waiter]) return
    member[waiter](reply)
    member[waiter] = undefined
    this.#keepAlive(member)
  }

  #keepAlive(member) {
    clearTimeout(member.timer)
    member.timer = setTimeout(() => {
      if (member.onJoined || member.onSynced) return
      this.evictions++
      this.leave(member.memberId)
    }, member.sessionMs).unref()
  }

  #remove(member) {
    for (const waiter of ['onJoined', 'onSynced']) this.#answer(member, waiter, refusal(ERROR.unknownMember))
    clearTimeout(member.timer)
    this.members.delete(member.memberId)
  }

  #rebalance() {
    const members = [...this.members.values()]
    if (this.state !== 'PreparingRebalance') {
      this.state = 'PreparingRebalance'
      for (const member of members) this.#answer(member, 'onSynced', { error: ERROR.rebalanceInProgress })
      const longestMs = Math.max(0, ...members.map(({ rebalanceMs }) => rebalanceMs))
      this.#rebalanceTimer = setTimeout(() => this.#completeJoin(), longestMs).unref()
    }
    if (members.every(({ onJoined }) => onJoined)) this.#completeJoin()
  }

  #completeJoin() {
    clearTimeout(this.#rebalanceTimer)
    for (const member of this.members.values()) {
      if (member.onJoined) continue
      this.evictions++
      this.#remove(member)
    }
    const members = [...this.members.values()]
    const shared = { generation: ++this.generation, protocol: this.#protocol, leaderId: this.#leaderId }
    this.state = members.length ? 'CompletingRebalance' : 'Empty'
    for (const member of members) {
      const { memberId } = member
      this.#answer(member, 'onJoined', { ...shared, memberId, members: memberId === this.#leaderId ? members : [] })
    }
  }
}
