import { MemberAssignment, MemberMetadata } from '../wire/kafkajs.js'
import { assign, type GroupMember, type Share } from './assigner.js'

/** Carries the version of what members tell each other: Kafka admits only members that share a name. */
export const PROTOCOL_NAME = 'onelake-sync-tables-1'

export interface JoinedMember {
  memberId: string
  memberMetadata: Buffer
}

/** In the layout of any consumer's, so that lag tools and the broker can read the topics. */
export function encodeMember({ topics, held }: Omit<GroupMember, 'id'>): Buffer {
  const userData = Buffer.from(JSON.stringify({ counts: [...topics.values()], held: [...held] }))
  return MemberMetadata.encode({ version: 0, topics: [...topics.keys()], userData })
}

function decodeMember({ memberId, memberMetadata }: JoinedMember): GroupMember {
  const { topics, userData } = MemberMetadata.decode(memberMetadata)!
  const { counts, held } = JSON.parse(userData.toString()) as { counts: number[]; held: [string, number[]][] }
  return { id: memberId, topics: new Map(topics.map((topic, index) => [topic, counts[index]!])), held: new Map(held) }
}

/** The leader's part. */
export function assignAll(members: readonly JoinedMember[]): { memberId: string; memberAssignment: Buffer }[] {
  return [...assign(members.map(decodeMember))].map(([memberId, share]) => ({
    memberId,
    memberAssignment: MemberAssignment.encode({
      version: 0,
      assignment: Object.fromEntries(share),
      userData: Buffer.alloc(0),
    }),
  }))
}

export function decodeShare(bytes: Buffer): Share {
  return new Map(Object.entries(MemberAssignment.decode(bytes)?.assignment ?? {}))
}
