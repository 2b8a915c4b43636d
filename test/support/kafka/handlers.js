// What the stand-in answers. Each handler gets the request and `{ kafka, view, nodeId, version, signIn }`,
// where `view` is the cluster as that broker knows it.
import { once } from 'node:events'
import { ERROR, MESSAGES } from './messages.js'

const [EARLIEST, LATEST] = [-2, -1]

function eachPartition(topics, answer) {
  const answers = ({ topic, partitions }) => partitions.map((asked) => ({ ...asked, ...answer(topic, asked) }))
  return { topics: topics.map((each) => ({ ...each, partitions: answers(each) })) }
}

/** Answers for each partition that this broker leads, and refuses the others. */
function eachLog(topics, { kafka, view, nodeId }, answer) {
  const nameOf = (id) => [...view.topics].find(([, logs]) => logs.id === id)?.[0]
  const named = topics.map((each) => (each.id ? { ...each, topic: nameOf(each.id) } : each))
  return eachPartition(named, (topic, asked) => {
    const log = view.topics.get(topic)?.[asked.partition]
    if (topic === undefined) return { error: ERROR.unknownTopicId }
    if (kafka.forbidden.has(topic)) return { error: ERROR.topicForbidden }
    if (!log) return { error: ERROR.unknownTopic }
    if (asked.currentEpoch >= 0 && asked.currentEpoch !== log.epoch)
      return { error: asked.currentEpoch < log.epoch ? ERROR.fencedEpoch : ERROR.unknownEpoch }
    return log.leader === nodeId ? answer(log, asked) : { error: ERROR.notLeader }
  })
}

function readOnce({ topics, maxBytes, isolation }, call) {
  let total = 0
  const reply = eachLog(topics, call, (log, asked) => {
    const { start, end, stableEnd } = log
    if (asked.offset < start || asked.offset > end) return { error: ERROR.offsetOutOfRange }
    const room = Math.min(asked.maxBytes, maxBytes - total)
    const { records, size, aborted } = log.read(asked.offset, isolation ? stableEnd : end, room, !total)
    total += size
    return { start, end, stableEnd, records, aborted, preferredReplica: -1 }
  })
  return {
    reply,
    total,
    isReady: total > 0 || reply.topics.some(({ partitions }) => partitions.some(({ error }) => error)),
  }
}

async function fetch(request, call) {
  const timeout = new AbortController()
  const timer = setTimeout(() => timeout.abort(), request.waitMs).unref()
  for (;;) {
    const { quota } = call.kafka
    const maxBytes = Math.min(request.maxBytes, quota?.windowBytes ?? Infinity)
    const { reply, total, isReady } = readOnce({ ...request, maxBytes }, call)
    if (isReady || timeout.signal.aborted) {
      clearTimeout(timer)
      const throttleMs = quota?.charge(total)
      return throttleMs ? { throttleMs } : reply
    }
    await once(call.kafka, 'change', timeout).catch(() => {})
  }
}

function describeTopic({ kafka, view }, topic) {
  if (kafka.forbidden.has(topic)) return { topic, error: ERROR.topicForbidden }
  const logs = view.topics.get(topic)
  const partitions = logs?.map(({ leader, epoch }, partition) => {
    if (!view.liveNodes.some(({ id }) => id === leader))
      return { partition, leader: -1, epoch, error: ERROR.leaderNotAvailable }
    return { partition, leader, epoch, replicas: [leader], inSync: [leader] }
  })
  const error = logs ? 0 : ERROR.unknownTopic
  return { topic, id: logs?.id, partitions, isInternal: topic === '__consumer_offsets', error }
}

function metadata({ topics, mayCreate = true }, call) {
  const { kafka, view } = call
  const asked = topics?.map(({ topic }) => topic)
  if (mayCreate && kafka.createsTopics) for (const topic of asked ?? []) kafka.createTopic(topic)
  const names = asked ?? [...view.topics.keys()].filter((topic) => !kafka.forbidden.has(topic))
  const brokers = view.liveNodes
  return { brokers, controller: brokers[0].id, topics: names.map((topic) => describeTopic(call, topic)) }
}

function describeSettings({ type, name, names }, { topics, hidesSettings }) {
  if (hidesSettings) return { type, name, error: ERROR.topicForbidden }
  if (!topics.has(name)) return { type, name, error: ERROR.unknownTopic }
  const all = { 'cleanup.policy': 'delete', 'delete.retention.ms': '86400000', ...topics.get(name).settings }
  return { type, name, settings: (names ?? Object.keys(all)).map((each) => ({ name: each, value: all[each] })) }
}

/** Only the coordinator answers for a group. */
const forGroup =
  (answer, refuse = (_, error) => ({ error })) =>
  (request, { kafka, view, nodeId, version }) =>
    view.liveNodes[0].id === nodeId
      ? answer(kafka.group(request.groupId), request, version)
      : refuse(request, ERROR.notCoordinator)

const refuseEach = ({ topics }, error) => eachPartition(topics, () => ({ error }))

function commit(group, request) {
  const isOutsider = request.generation < 0 && !group.members.size
  const error = isOutsider ? 0 : group.check(request, 'CompletingRebalance')
  if (error) return refuseEach(request, error)
  return eachPartition(request.topics, (topic, { partition, offset }) => {
    group.offsets.set(`${topic} ${partition}`, offset)
  })
}

export const HANDLERS = {
  ApiVersions: (_, { kafka }) => ({
    apis: Object.entries(MESSAGES)
      .filter(([name]) => kafka.newestVersion(name) >= 0)
      .map(([name, { key, versions }]) => ({
        key,
        // As Kafka 4 says, since librdkafka would otherwise not compress.
        min: name === 'Produce' ? 0 : versions[0],
        max: kafka.newestVersion(name),
      })),
  }),
  SaslHandshake: (request, { signIn }) => signIn.handshake(request),
  SaslAuthenticate: (request, { signIn }) => signIn.authenticate(request),
  Metadata: metadata,
  Fetch: fetch,
  Produce({ topics, acks }, call) {
    const reply = eachLog(topics, call, (log, { records }) => ({ offset: log.append(records), appendTime: -1 }))
    return acks ? reply : undefined
  },
  ListOffsets: ({ topics, isolation }, call) =>
    eachLog(topics, call, (log, { timestamp }) => {
      if (timestamp === LATEST) return { offset: isolation ? log.stableEnd : log.end }
      return { offset: timestamp === EARLIEST ? log.start : log.offsetAt(timestamp) }
    }),

  OffsetForLeaderEpoch: ({ topics }, call) => eachLog(topics, call, (log, { epoch }) => log.endOfEpoch(epoch)),
  DescribeConfigs: ({ resources }, { kafka }) => ({
    resources: resources.map((each) => describeSettings(each, kafka)),
  }),

  FindCoordinator: (_, { view }) => view.liveNodes[0],
  JoinGroup: forGroup((group, request, version) => group.join(request, version)),
  SyncGroup: forGroup((group, request) => group.sync(request)),
  Heartbeat: forGroup((group, request) => ({ error: group.check(request, 'PreparingRebalance') })),
  LeaveGroup: forGroup((group, { memberId }) => ({ error: group.leave(memberId) })),
  OffsetCommit: forGroup(commit, refuseEach),
  OffsetFetch: forGroup(
    ({ offsets }, { topics }) =>
      eachPartition(topics, (topic, { partition }) => ({ offset: offsets.get(`${topic} ${partition}`) ?? -1 })),
    refuseEach,
  ),
  DescribeGroups: ({ groupIds }, { kafka }) => ({
    groups: groupIds.map((groupId) => ({ groupId, ...kafka.group(groupId).describe() })),
  }),

  CreateTopics: ({ topics }, { kafka }) => ({
    topics: topics.map(({ topic, count, settings }) => ({
      topic,
      error: kafka.createTopic(topic, count, Object.fromEntries(settings.map(({ name, value }) => [name, value])))
        ? 0
        : ERROR.topicExists,
    })),
  }),
  DeleteTopics: ({ topics }, { kafka }) => ({
    topics: topics.map((topic) => ({ topic, error: kafka.deleteTopic(topic) ? 0 : ERROR.unknownTopic })),
  }),
  CreatePartitions: ({ topics }, { kafka }) => ({
    topics: topics.map(({ topic, count }) => ({
      topic,
      error: kafka.grow(topic, count) ? 0 : ERROR.invalidPartitions,
    })),
  }),
  DeleteRecords: ({ topics }, call) =>
    eachLog(topics, call, (log, { offset }) => {
      if (offset > log.end) return { error: ERROR.offsetOutOfRange }
      log.deleteBefore(offset === LATEST ? log.end : offset)
      return { start: log.start }
    }),

  InitProducerId: (_, { kafka }) => ({ producerId: ++kafka.lastProducerId }),
  AddPartitionsToTxn: ({ topics }) => eachPartition(topics, () => {}),
  EndTxn({ producerId, isCommitted }, { kafka }) {
    for (const log of [...kafka.topics.values()].flat()) log.endTransaction(producerId, Boolean(isCommitted))
    return {}
  },
}
