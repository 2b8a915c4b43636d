import { tableSettings } from '../../config/table-settings.js'
import type { ChangeBatch } from '../../core/batch.js'
import { retry } from '../../core/retry.js'
import type { PartitionRange, TableFacts } from '../../core/source.js'
import type { TableSettings } from '../../core/table.js'
import { Batcher } from '../../pipeline/batcher.js'
import { Budget } from '../../pipeline/budget.js'
import { storedDocuments } from '../../pipeline/stored-documents.js'
import { requireTopics, topicChoice } from '../../sources/kafka/topic-choice.js'
import { verifyBookmarks } from '../../sources/positions.js'
import { spansFrom } from '../shared/topic-scan.js'
import { logOf, type Resources } from '../shared/topic-table.js'
import { type Findings, inspectTable, planLoad, type PlannedLoad } from './planned-load.js'

/** The topics that a run would load. Throws where it would wait for a topic, rather than pass for having nothing to do. */
export async function topicsToLoad(resources: Resources): Promise<string[]> {
  const { source } = resources.connector
  const topics = await logOf(resources).topics()
  return source?.type === 'kafka' ? requireTopics(topicChoice(source, []), topics) : topics
}

/** Reads until the batch is full or the topic is at its end. */
async function fill(batcher: Batcher, ranges: PartitionRange[]): Promise<ChangeBatch | undefined> {
  const batches = batcher.readSpans(spansFrom(ranges, (partition) => batcher.order.queueOf(partition).received.next))
  const { done, value } = await batches.next().finally(() => batches.return(true))
  return done ? (value ? batcher.flush() : undefined) : value
}

/** Only reads: the log without joining the group, and the table's checkpoint and columns. */
export async function firstBatch(
  resources: Resources,
  settings: TableSettings,
): Promise<TableFacts & { batch: ChangeBatch | undefined; isTable: boolean }> {
  const { connector, context, destination, schemas } = resources
  const log = logOf(resources)
  const { source } = connector
  const topic = settings.input
  const state = await retry(context, () => inspectTable(connector, destination, settings))
  const ranges = await log.ranges(topic)
  const facts = {
    name: topic,
    partitions: ranges.map(({ partition }) => partition),
    log,
    named: source?.type !== 'kafka' || topicChoice(source, Object.keys(connector.tables)).isNamed(topic),
  }
  const limits = {
    maxBytes: new Budget(connector.batch.memory).batchBytes,
    maxDeadLettersInARow: connector.deadLetters.maxInARow,
    readDocuments: storedDocuments.bind(undefined, destination.table(settings)),
  }
  const writer = { settings, state, forbiddenInNames: destination.forbiddenInNames }
  const batcher = new Batcher(facts, writer, schemas, limits)
  await verifyBookmarks(log, topic, batcher.order.bookmarks())
  await batcher.noteLogStarts()
  const batch = await fill(batcher, ranges)
  const isEmpty = ranges.every(({ start, end }) => start === end)
  return { ...writer, batch, isTable: Boolean(batch ?? state.checkpoint) || facts.named || isEmpty }
}

export async function firstLoad(resources: Resources, topic: string): Promise<PlannedLoad> {
  const first = await firstBatch(resources, tableSettings(resources.connector, topic))
  return planLoad(resources.services, resources.destination, first, first.batch)
}

export async function dryRunTopics(resources: Resources, findings: Findings): Promise<void> {
  for (const topic of await topicsToLoad(resources)) {
    resources.context.signal.throwIfAborted()
    await firstLoad(resources, topic).then(findings.planned, (error: unknown) => findings.wouldStop(topic, error))
  }
}
