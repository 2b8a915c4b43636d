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
    isNamed: (topic) => listed.has(topic) || described.includes(topic),
  }
}
