// The requests that the stand-in answers, in the versions that kafkajs and the connector speak.
import { bytes, int16, int32, int64, int8, since, string, typeOf, uuid } from './codec.js'

export const ERROR = {
  offsetOutOfRange: 1,
  unknownTopic: 3,
  leaderNotAvailable: 5,
  notLeader: 6,
  notCoordinator: 16,
  illegalGeneration: 22,
  inconsistentProtocol: 23,
  unknownMember: 25,
  invalidSessionTimeout: 26,
  rebalanceInProgress: 27,
  topicForbidden: 29,
  unsupportedMechanism: 33,
  unsupportedVersion: 35,
  topicExists: 36,
  invalidPartitions: 37,
  signInFailed: 58,
  fencedEpoch: 74,
  unknownEpoch: 75,
  memberIdRequired: 79,
  unknownTopicId: 100,
}

const error = int16
const throttleSince = (version) => ({ throttleMs: since(version, int32) })
const byTopic = (fields) => [{ topic: string, partitions: [{ partition: int32, ...fields }] }]
const byTopicOrId = (fields) => [
  { topic: since(0, string, 12), id: since(13, uuid), partitions: [{ partition: int32, ...fields }] },
]
const member = { groupId: string, generation: int32, memberId: string }
const transaction = { transactionalId: string, producerId: int64, epoch: int16 }
const api = (key, versions, request, response, flexibleSince = Infinity) => ({
  key,
  versions,
  flexibleSince,
  request: typeOf(request),
  response: typeOf(response),
})

export const MESSAGES = {
  Produce: api(
    0,
    [3, 7],
    { transactionalId: string, acks: int16, timeoutMs: int32, topics: byTopic({ records: bytes }) },
    { topics: byTopic({ error, offset: int64, appendTime: int64, start: since(5, int64) }), throttleMs: int32 },
  ),
  Fetch: api(
    1,
    [4, 13],
    {
      replica: int32,
      waitMs: int32,
      minBytes: int32,
      maxBytes: int32,
      isolation: int8,
      sessionId: since(7, int32),
      sessionEpoch: since(7, int32),
      topics: byTopicOrId({
        currentEpoch: since(9, int32),
        offset: int64,
        lastEpoch: since(12, int32),
        start: since(5, int64),
        maxBytes: int32,
      }),
      forgotten: since(7, [{}]),
      rack: since(11, string),
    },
    {
      throttleMs: int32,
      error: since(7, error),
      sessionId: since(7, int32),
      topics: byTopicOrId({
        error,
        end: int64,
        stableEnd: int64,
        start: since(5, int64),
        aborted: [{ producerId: int64, firstOffset: int64 }],
        preferredReplica: since(11, int32),
        records: bytes,
      }),
    },
    12,
  ),
  ListOffsets: api(
    2,
    [1, 3],
    { replica: int32, isolation: since(2, int8), topics: byTopic({ timestamp: int64 }) },
    { ...throttleSince(2), topics: byTopic({ error, timestamp: int64, offset: int64 }) },
  ),
  Metadata: api(
    3,
    [1, 10],
    {
      topics: [{ id: since(10, uuid), topic: string }],
      mayCreate: since(4, int8),
      clusterRights: since(8, int8),
      topicRights: since(8, int8),
    },
    {
      ...throttleSince(3),
      brokers: [{ id: int32, host: string, port: int32, rack: string }],
      clusterId: since(2, string),
      controller: int32,
      topics: [
        {
          error,
          topic: string,
          id: since(10, uuid),
          isInternal: int8,
          partitions: [
            {
              error,
              partition: int32,
              leader: int32,
              epoch: since(7, int32),
              replicas: [int32],
              inSync: [int32],
              offline: since(5, [int32]),
            },
          ],
          rights: since(8, int32),
        },
      ],
      rights: since(8, int32),
    },
    9,
  ),
  OffsetCommit: api(
    8,
    [2, 5],
    { ...member, retentionMs: since(2, int64, 4), topics: byTopic({ offset: int64, metadata: string }) },
    { ...throttleSince(3), topics: byTopic({ error }) },
  ),
  OffsetFetch: api(
    9,
    [1, 4],
    { groupId: string, topics: [{ topic: string, partitions: [{ partition: int32 }] }] },
    { ...throttleSince(3), topics: byTopic({ offset: int64, metadata: string, error }), error: since(2, error) },
  ),
  FindCoordinator: api(
    10,
    [0, 2],
    { key: string },
    { ...throttleSince(1), error, message: since(1, string), id: int32, host: string, port: int32 },
  ),
  JoinGroup: api(
    11,
    [1, 5],
    {
      groupId: string,
      sessionMs: int32,
      rebalanceMs: int32,
      memberId: string,
      instanceId: since(5, string),
      protocolType: string,
      protocols: [{ name: string, metadata: bytes }],
    },
    {
      ...throttleSince(2),
      error,
      generation: int32,
      protocol: string,
      leaderId: string,
      memberId: string,
      members: [{ memberId: string, instanceId: since(5, string), metadata: bytes }],
    },
  ),
  Heartbeat: api(12, [0, 3], member, { ...throttleSince(1), error }),
  LeaveGroup: api(13, [0, 2], { groupId: string, memberId: string }, { ...throttleSince(1), error }),
  SyncGroup: api(
    14,
    [0, 3],
    { ...member, instanceId: since(3, string), assignments: [{ memberId: string, assignment: bytes }] },
    { ...throttleSince(1), error, assignment: bytes },
  ),
  DescribeGroups: api(
    15,
    [0, 2],
    { groupIds: [string] },
    {
      ...throttleSince(1),
      groups: [
        {
          error,
          groupId: string,
          state: string,
          protocolType: string,
          protocol: string,
          members: [{ memberId: string, clientId: string, host: string, metadata: bytes, assignment: bytes }],
        },
      ],
    },
  ),
  SaslHandshake: api(17, [1, 1], { mechanism: string }, { error, mechanisms: [string] }),
  ApiVersions: api(18, [0, 2], {}, { error, apis: [{ key: int16, min: int16, max: int16 }], ...throttleSince(1) }),
  CreateTopics: api(
    19,
    [2, 3],
    {
      topics: [
        {
          topic: string,
          count: int32,
          replication: int16,
          replicas: [{ partition: int32, ids: [int32] }],
          settings: [{ name: string, value: string }],
        },
      ],
    },
    { throttleMs: int32, topics: [{ topic: string, error, message: string }] },
  ),
  DeleteTopics: api(20, [1, 1], { topics: [string] }, { throttleMs: int32, topics: [{ topic: string, error }] }),
  DeleteRecords: api(
    21,
    [0, 1],
    { topics: byTopic({ offset: int64 }) },
    { throttleMs: int32, topics: byTopic({ start: int64, error }) },
  ),
  InitProducerId: api(22, [0, 1], {}, { throttleMs: int32, error, producerId: int64, epoch: int16 }),
  OffsetForLeaderEpoch: api(
    23,
    [2, 3],
    { replica: since(3, int32), topics: byTopic({ currentEpoch: int32, epoch: int32 }) },
    {
      throttleMs: int32,
      topics: [{ topic: string, partitions: [{ error, partition: int32, epoch: int32, offset: int64 }] }],
    },
  ),
  AddPartitionsToTxn: api(
    24,
    [0, 1],
    { ...transaction, topics: [{ topic: string, partitions: [{ partition: int32 }] }] },
    { throttleMs: int32, topics: byTopic({ error }) },
  ),
  EndTxn: api(26, [0, 1], { ...transaction, isCommitted: int8 }, { throttleMs: int32, error }),
  DescribeConfigs: api(
    32,
    [1, 2],
    { resources: [{ type: int8, name: string, names: [string] }] },
    {
      throttleMs: int32,
      resources: [
        {
          error,
          message: string,
          type: int8,
          name: string,
          settings: [{ name: string, value: string, isReadOnly: int8, source: int8, isSecret: int8, synonyms: [{}] }],
        },
      ],
    },
  ),
  SaslAuthenticate: api(
    36,
    [0, 1],
    { message: bytes },
    { error, reason: string, message: bytes, lifetimeMs: since(1, int64) },
  ),
  CreatePartitions: api(
    37,
    [0, 1],
    { topics: [{ topic: string, count: int32, replicas: [[int32]] }] },
    { throttleMs: int32, topics: [{ topic: string, error, message: string }] },
  ),
}

/** The newest versions of Kafka 1.0, whose protocol Event Hubs speaks. */
export const KAFKA_1_0_VERSIONS = {
  Produce: 5,
  Fetch: 6,
  ListOffsets: 2,
  Metadata: 5,
  OffsetCommit: 3,
  OffsetFetch: 3,
  FindCoordinator: 1,
  JoinGroup: 2,
  Heartbeat: 1,
  LeaveGroup: 1,
  SyncGroup: 1,
  ApiVersions: 1,
  SaslAuthenticate: 0,
  OffsetForLeaderEpoch: -1,
  DescribeConfigs: -1,
}
