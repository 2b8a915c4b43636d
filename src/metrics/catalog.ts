export interface Definition {
  type: 'counter' | 'gauge' | 'histogram'
  name: string
  help: string
  labels: string[]
  buckets?: number[]
  /** Its labels are a contract, so it does not get the `connector` label that all others have. */
  fixed?: boolean
}

const define =
  <Type extends Definition['type']>(type: Type) =>
  (name: string, labels: string[], help: string, more?: Partial<Definition>): Definition & { type: Type } => ({
    ...more,
    type,
    name: `onelake_sync_${name}`,
    labels,
    help,
  })

const [counter, gauge, histogram] = [define('counter'), define('gauge'), define('histogram')]

/** Every metric's name and help. The dashboard and the table in docs/operating.md are built from it. */
export const METRICS = {
  instance: gauge('instance_info', [], 'Always 1. Names the connector that an instance runs.'),
  table: gauge('table_info', ['table', 'topic'], 'Always 1. Names the topic, feed table or sync that fills a table.'),
  state: gauge(
    'table_state',
    ['table', 'state', 'reason'],
    '1 for the state that a table is in (starting, running, retrying, paused or stopped), with the error code as reason.',
  ),
  lagRecords: gauge('lag_records', ['topic', 'partition'], 'End of the log less the checkpoint.', { fixed: true }),
  lagSeconds: gauge('lag_seconds', ['table'], 'Age of the oldest record that is not yet in the table; 0 if none is.'),
  logEndAge: gauge(
    'log_end_age_seconds',
    ['table'],
    'Time since the source last said where its log ends. Lag is only as current as this.',
  ),
  lastLoad: gauge('last_load_timestamp_seconds', ['table'], 'When the table was last loaded, from its checkpoint.'),
  completeThrough: gauge(
    'complete_through_timestamp_seconds',
    ['table'],
    'The source time up to which every change that Kafka held is in the table, as in onelake_sync.tables.',
  ),
  interval: gauge('load_interval_seconds', ['table'], 'How often the table is set to load.'),
  records: counter(
    'records_total',
    ['table', 'outcome'],
    'Committed records, each counted once: applied, skipped (not a change) or dead_letter.',
    { fixed: true },
  ),
  bytes: counter('record_bytes_total', ['table'], 'Size in the source of the committed records.'),
  deadLetters: counter('dead_letters_total', ['table'], 'Records that could not be loaded, and were kept in the lake.'),
  rescued: counter('rescued_values_total', ['table'], 'Values that did not fit their column, and are in _rescued.'),
  freshness: histogram(
    'freshness_seconds',
    ['table'],
    "Time from a load's oldest change in the source to its commit in the table.",
    { buckets: [0.5, 1, 2, 5, 15, 30, 60, 120, 240, 330, 420, 600, 1800, 3600, 21_600, 86_400] },
  ),
  stage: histogram(
    'stage_duration_seconds',
    ['table', 'stage'],
    'Time that a stage took: decode for each fetch; parquet, upload, copy, merge and acknowledge for each load.',
    { buckets: [0.005, 0.025, 0.1, 0.5, 1, 2.5, 5, 15, 60, 300] },
  ),
  batch: histogram('batch_records', ['table'], 'Records in a committed load.', {
    buckets: [1, 10, 100, 1000, 10_000, 50_000, 100_000, 1_000_000],
  }),
  retries: counter(
    'retries_total',
    ['table', 'reason'],
    'Failed steps that were tried again, by error code. WRITE_CONFLICT counts conflicts.',
  ),
  outage: gauge(
    'outage',
    [],
    '1 while a step that belongs to no one table, such as reaching Kafka or the schema registry, keeps failing.',
  ),
  capacity: gauge(
    'capacity_state',
    ['state'],
    '1 for the state of the Fabric capacity as loads last found it (active, throttled or paused), and 0 for the others.',
  ),
  buffered: gauge('buffered_bytes', ['table'], 'Memory held by records that are read and not yet committed.'),
  bufferLimit: gauge('buffer_limit_bytes', [], 'The most that an instance buffers over all its tables.'),
  syncRuns: counter('sync_runs_total', ['sync', 'outcome'], 'Runs of a named sync that succeeded or failed.'),
  syncRows: counter('sync_rows_total', ['sync'], 'Rows that a sync delivered.'),
  syncDuration: histogram('sync_duration_seconds', ['sync'], 'Time that a run of a sync took.', {
    buckets: [0.1, 1, 5, 15, 60, 300, 1800],
  }),
  syncSuccess: gauge('sync_last_success_timestamp_seconds', ['sync'], 'When this instance last ran a sync to its end.'),
  syncFailing: gauge('sync_failing', ['sync'], '1 if the last run of a sync failed, and 0 if it succeeded.'),
  rebalances: counter('rebalances_total', [], 'Times that the instance joined its consumer group.'),
}
