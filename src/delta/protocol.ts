import type { Action, Protocol } from './actions.js'
import { mappingOf, tableFields } from './schema.js'
import type { Snapshot } from './snapshot.js'

/** What every engine reads. */
export const PLAIN_PROTOCOL = { minReaderVersion: 1, minWriterVersion: 2 }

const VECTORS = 'deletionVectors'
const VECTORS_SETTING = 'delta.enableDeletionVectors'
/** Before version 7, each writer version brought these features, from version 2 on. */
const NUMBERED_FEATURES = [
  ['appendOnly', 'invariants'],
  ['checkConstraints'],
  ['changeDataFeed', 'generatedColumns'],
  ['columnMapping'],
  ['identityColumns'],
]
/** Features that we keep to, or that ask nothing of a writer until a table makes use of them. */
const KNOWN_FEATURES = [
  ...NUMBERED_FEATURES.flat(),
  VECTORS,
  'checkpointProtection',
  'timestampNtz',
  'vacuumProtocolCheck',
  'variantType',
]

const writerFeaturesOf = ({ minWriterVersion, writerFeatures }: Protocol): string[] =>
  writerFeatures ?? NUMBERED_FEATURES.slice(0, minWriterVersion - 1).flat()

const settingOf = ({ metadata }: Snapshot, name: string): string | undefined =>
  metadata.configuration?.[name]?.toLowerCase()

export const isAppendOnly = (snapshot: Snapshot): boolean => settingOf(snapshot, 'delta.appendOnly') === 'true'

export const hasChangeFeed = (snapshot: Snapshot): boolean =>
  settingOf(snapshot, 'delta.enableChangeDataFeed') === 'true'

/** DROP FEATURE leaves checkpoints that older readers need. The log before this version may only go all at once. */
export const protectedBefore = (snapshot: Snapshot): number =>
  Number(settingOf(snapshot, 'delta.requireCheckpointProtectionBeforeVersion') ?? 0)

export const takesVectors = (snapshot: Snapshot): boolean =>
  settingOf(snapshot, VECTORS_SETTING) === 'true' && writerFeaturesOf(snapshot.protocol).includes(VECTORS)

/** Whether somebody has switched deletion vectors on or off. */
export const isDecidedOnVectors = (snapshot: Snapshot): boolean => settingOf(snapshot, VECTORS_SETTING) !== undefined

/** The table's protocol and metadata, with deletion vectors switched on. */
export function withVectors({ protocol, metadata }: Pick<Snapshot, 'protocol' | 'metadata'>): Action[] {
  const readerFeatures = protocol.readerFeatures ?? (protocol.minReaderVersion === 2 ? ['columnMapping'] : [])
  const including = (features: string[]): string[] => [...new Set([...features, VECTORS])]
  const features = { readerFeatures: including(readerFeatures), writerFeatures: including(writerFeaturesOf(protocol)) }
  return [
    { protocol: { minReaderVersion: 3, minWriterVersion: 7, ...features } },
    { metaData: { ...metadata, configuration: { ...metadata.configuration, [VECTORS_SETTING]: 'true' } } },
  ]
}

/** Why we cannot write the table, and what would let us, if anything would. */
export function obstacleIn(snapshot: Snapshot): { cause: string; remedy?: string } | undefined {
  const { protocol, metadata } = snapshot
  if (protocol.minWriterVersion > 7) return { cause: `needs writer version ${protocol.minWriterVersion}` }
  const unknown = writerFeaturesOf(protocol).filter((feature) => !KNOWN_FEATURES.includes(feature))
  if (unknown.length)
    return {
      cause: `needs writer feature ${unknown.join(', ')}`,
      // Spark cannot drop clustering.
      remedy: unknown.includes('clustering') ? undefined : 'Drop it in Spark with ALTER TABLE … DROP FEATURE',
    }
  if (metadata.partitionColumns.length) return { cause: 'is partitioned' }
  if (mappingOf(snapshot) !== 'none')
    return { cause: 'maps its columns', remedy: 'Set delta.columnMapping.mode to none' }
  const constraint = Object.keys(metadata.configuration ?? {}).find((name) => name.startsWith('delta.constraints.'))
  if (constraint) return { cause: `has ${constraint}`, remedy: 'Drop the constraint' }
  const ruled = tableFields(snapshot).find(
    ({ nullable, metadata: notes = {} }) =>
      !nullable || Object.keys(notes).some((name) => /^delta\.(invariants|generationExpression|identity\.)/.test(name)),
  )
  return (
    ruled && {
      cause: `constrains or generates column ${ruled.name}`,
      remedy: 'Make it a plain column that allows null',
    }
  )
}
