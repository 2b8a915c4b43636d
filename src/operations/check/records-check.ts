import pLimit from 'p-limit'
import { type ColumnSettings, namesIn, unmatchedNames } from '../../config/column-settings.js'
import { ownOptions, tableSettings } from '../../config/table-settings.js'
import type { Destination } from '../../core/destination.js'
import { asSyncError, SyncError } from '../../core/errors.js'
import { describeMissedStart } from '../../core/source-snapshot.js'
import type { RecordLog } from '../../core/source.js'
import { qualifiedName } from '../../core/table.js'
import { checkNames, staleValuesWarning } from '../../shaping/applied-shaping.js'
import { SettingsGuard } from '../run/settings-guard.js'
import { firstBatch, topicsToLoad } from '../dry-run/topics.js'
import type { Services } from '../../connector/services.js'
import type { Warning } from '../../core/checks.js'

interface Sample {
  topic: string
  decoded: number
  /** The columns with a value that did not fit. */
  rescued: string[]
  /** The destination's. */
  warnings: string[]
  /** Those of the records and the table, excluded ones too. Absent if the records do not tell. */
  columns?: string[]
}

const SAMPLE_RECORDS = 1000
const TOPICS_AT_ONCE = 8

async function sample(
  services: Services,
  destination: Destination,
  log: RecordLog,
  guard: SettingsGuard,
  topic: string,
): Promise<Sample> {
  const settings = { ...tableSettings(services.connector, topic), maxRecords: SAMPLE_RECORDS }
  const { state, batch } = await firstBatch(services, destination, log, settings)
  const warnings = (await destination.table(settings).warnings?.(batch)) ?? []
  const stale = staleValuesWarning(state, settings)
  if (stale) warnings.push(stale)
  if (batch?.missedOffsets)
    warnings.push(describeMissedStart(qualifiedName(settings.table), topic, batch.missedOffsets))
  await guard.confirm(settings, batch ? await checkNames(state, settings, batch) : [])
  if (!batch?.tally.applied) {
    const letter = batch?.deadLetters[0]
    // A table that has loaded before has shown its settings to be right.
    if (!letter || state.checkpoint) return { topic, decoded: 0, rescued: [], warnings }
    const first = `The first, at partition ${letter.partition} offset ${letter.offset}: ${letter.reason}.`
    throw new SyncError('FAILED', `No record of ${topic} can be read. ${first}`)
  }
  const columns = namesIn(batch, state)
  return { topic, decoded: batch.tally.applied, rescued: [...batch.tally.rescued.keys()], columns, warnings }
}

function failureOf(topic: string, error: unknown): SyncError {
  const { code, message } = asSyncError(error)
  return new SyncError(code, message.includes(` ${topic} `) ? message : `${topic}: ${message}`)
}

function doubtsAbout(samples: Sample[], { connector }: Services, { forbiddenInNames }: Destination): string[] {
  function unmatched(settings: ColumnSettings, among: Sample[], target: string): string[] {
    if (!among.length || among.some(({ columns }) => !columns)) return []
    const present = among.flatMap(({ columns }) => columns!)
    const names = unmatchedNames(settings, present, forbiddenInNames)
    return names.length ? [`No sampled record of ${target} has ${names.join(' or ')}; check the spelling.`] : []
  }
  return [
    ...samples.flatMap((each) => unmatched(ownOptions(connector, each.topic), [each], each.topic)),
    ...unmatched(connector.tableDefaults, samples, 'any topic'),
    ...samples.flatMap(({ warnings }) => warnings),
    ...samples
      .filter(({ rescued }) => rescued.length)
      .map(
        ({ topic, rescued }) => `In ${topic}, values of ${rescued.join(', ')} do not fit, and would go to _rescued.`,
      ),
  ]
}

/** Decodes the records that each table would load next, since only they show a wrong format, key, mode or column. */
export function checkRecords(services: Services, destination: Destination): Promise<string | Warning> {
  return services.withRecordLog(async (log) => {
    const topics = await topicsToLoad(services, log)
    const guard = new SettingsGuard(services, destination)
    const outcomes = await pLimit(TOPICS_AT_ONCE).map(topics, (topic) =>
      sample(services, destination, log, guard, topic).catch((error: unknown) => failureOf(topic, error)),
    )
    const failures = outcomes.filter((each) => each instanceof SyncError)
    if (failures.length) throw new SyncError(failures[0]!.code, failures.map(({ message }) => message).join(' '))
    const samples = outcomes as Sample[]
    const doubts = doubtsAbout(samples, services, destination)
    if (doubts.length) return { warning: doubts.join(' ') }
    const total = samples.reduce((sum, { decoded }) => sum + decoded, 0)
    return total ? `decoded ${total}; none was loaded` : 'no change is waiting'
  })
}
