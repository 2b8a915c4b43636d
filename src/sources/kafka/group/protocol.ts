import { MemberAssignment, MemberMetadata } from '../wire/kafkajs.js'
import { assign, type GroupMember, type Share } from './assigner.js'

/** Carries the version of what members tell each other: Kafka admits only members that share a name. */
export const PROTOCOL_NAME = 'onelake-sync-tables-1'

export interface JoinedMember {
  memberId: string
  memberMetadata: Buffer
}

/** `targets` has, for each of `topics`, what stands for the table that the member would load it into. */
type Subscription = Omit<GroupMember, 'id'> & { targets: readonly string[] }

/** In the layout of any consumer's, so that lag tools and the broker can read the topics. */
export function encodeMember({ topics, held, targets }: Subscription): Buffer {
  const userData = Buffer.from(JSON.stringify({ counts: [...topics.values()], held: [...held], targets }))
  return MemberMetadata.encode({ version: 0, topics: [...topics.keys()], userData })
}

/** What is shared out is a topic paired with one table, so that each table gets it. A topic's name has no space. */
const pairOf = (topic: string, target = ''): string => `${topic} ${target}`
const topicOf = (pair: string): string => pair.split(' ')[0]!

function decodeMember({ memberId, memberMetadata }: JoinedMember): GroupMember {
  const { topics, userData } = MemberMetadata.decode(memberMetadata)!
  const told = JSON.parse(userData.toString()) as { counts: number[]; held: [string, number[]][]; targets?: string[] }
  const pairs = new Map(topics.map((topic, index) => [topic, pairOf(topic, told.targets?.[index])]))
  return {
    id: memberId,
    topics: new Map([...pairs.values()].map((pair, index) => [pair, told.counts[index]!])),
    held: new Map(told.held.map(([topic, partitions]) => [pairs.get(topic) ?? topic, partitions])),
  }
}

/** The leader's part. `isMixed` says that some topic goes to several tables. */
export function assignAll(joined: readonly JoinedMember[]): { assignments: object[]; isMixed: boolean } {
  const members = joined.map(decodeMember)
  const pairs = [...new Set(members.flatMap(({ topics }) => [...topics.keys()]))]
  const assignments = [...assign(members)].map(([memberId, share]) => ({
    memberId,
    memberAssignment: MemberAssignment.encode({
      version: 0,
      assignment: Object.fromEntries([...share].map(([pair, partitions]) => [topicOf(pair), partitions])),
      userData: Buffer.alloc(0),
    }),
  }))
  return { assignments, isMixed: new Set(pairs.map(topicOf)).size < pairs.length }
}

export function decodeShare(bytes: Buffer): Share {
  return new Map(Object.entries(MemberAssignment.decode(bytes)?.assignment ?? {}))
}
