import { SyncError } from '../../core/errors.js'
import { topicOf } from '../../core/routes.js'

/** Which of a cluster's topics a connector reads. */
export interface TopicChoice {
  /** Those that must exist. */
  required: readonly string[]
  includes(topic: string): boolean
  /** Whether the connector file spells it out. */
  isNamed(topic: string): boolean
}

/** Kafka's own, the schema registry's, and Debezium's heartbeats. */
const INTERNAL = /^(__|_schemas$|_confluent)/

/** `described` are the topics that have settings under `tables`. */
export function topicChoice(
  { topics = [], topicPattern }: { topics?: string[]; topicPattern?: string },
  described: readonly string[],
): TopicChoice {
  const listed = new Set(topics)
  const pattern = topicPattern === undefined ? undefined : new RegExp(`^(?:${topicPattern})$`)
  return {
    required: [...listed],
    includes: (topic) => (pattern ? pattern.test(topic) && !INTERNAL.test(topic) : listed.has(topic)),
    isNamed: (topic) => listed.has(topic) || described.includes(topic) || topic !== topicOf(topic),
  }
}

export const NO_MATCH = 'No topic matches source.topicPattern, which must match a whole name.'

export function missingTopic(topic: string): SyncError {
  return new SyncError('UNAVAILABLE', `Topic ${topic} does not exist. Create it, or correct source.topics.`)
}

/** For commands that do not wait for topics: returns those that were found, unless any is missing or there is none. */
export function requireTopics({ required }: TopicChoice, found: string[]): string[] {
  const missing = required.filter((topic) => !found.map(topicOf).includes(topic))
  if (missing.length) throw new SyncError('FAILED', missing.map((topic) => missingTopic(topic).message).join(' '))
  if (!found.length) throw new SyncError('FAILED', NO_MATCH)
  return found
}
