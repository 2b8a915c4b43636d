export const START_MS = 1767225600000

/** A Postgres event at second `at`, which Kafka got at second `sent`. With no `id` it has no key. */
export function event(op, id, v, at, { sent = at, partition, run, routed, ...source } = {}) {
  const row = op === 't' ? null : { id, v }
  const [timeMs, timestampMs] = [START_MS + at * 1000, START_MS + sent * 1000]
  const place = { ts_ms: timeMs, lsn: at * 100, sequence: `["${at * 100 - 50}","${at * 100}"]` }
  const origin = {
    connector: 'postgresql',
    name: 'shop',
    db: 'shop',
    schema: 'public',
    table: 't',
    ...place,
    ...source,
  }
  const key = id === null ? null : JSON.stringify({ id, __dbz__physicalTableIdentifier: routed })
  const value = {
    before: op === 'd' ? row : null,
    after: op === 'd' ? null : row,
    source: origin,
    op,
    ts_ms: timestampMs,
  }
  return {
    key,
    value: JSON.stringify(value),
    timestampMs,
    partition,
    headers: run && { '__debezium.context.runId': run },
  }
}
