import { offsetsOf } from '../core/checkpoint.js'
import type { Context } from '../core/context.js'
import { messageOf } from '../core/errors.js'
import type { OwnedTopic, TableFacts } from '../core/source.js'
import { timed } from '../core/timing.js'

/** Kafka is told last, and only for lag tools: the checkpoint alone says where to read on. */
export async function acknowledge(
  context: Context,
  topic: OwnedTopic,
  { settings, state }: TableFacts,
  partitions: number[],
): Promise<void> {
  const offsets = new Map([...offsetsOf(state.checkpoint)].filter(([partition]) => partitions.includes(partition)))
  if (!offsets.size) return
  try {
    await timed(context, settings.table, 'acknowledge', () => topic.acknowledge(offsets))
  } catch (error) {
    const message = `The group's offsets were not updated, which only lag tools notice: ${messageOf(error)}`
    context.log.warn({ topic: topic.name }, message)
  }
}
