import { type ColumnSettings, namesIn, unmatchedNames } from '../../config/column-settings.js'
import { ownOptions, tableSettings } from '../../config/table-settings.js'
import { asSyncError, SyncError } from '../../core/errors.js'
import { describeMissedStart } from '../../core/source-snapshot.js'
import { qualifiedName } from '../../core/table.js'
import { checkNames, staleValuesWarning } from '../../shaping/applied-shaping.js'
import { SettingsGuard } from '../run/settings-guard.js'
import { firstBatch, topicsToLoad } from '../dry-run/topics.js'
import type { Warning } from '../../core/checks.js'
import { mapSideBySide } from '../shared/resources.js'
import type { Resources } from '../shared/topic-table.js'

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

async function sample(resources: Resources, guard: SettingsGuard, topic: string): Promise<Sample> {
  const settings = { ...tableSettings(resources.connector, topic), maxRecords: SAMPLE_RECORDS }
  const { state, batch } = await firstBatch(resources, settings)
  const warnings = (await resources.destination.table(settings).warnings?.(batch)) ?? []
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

function doubtsAbout(samples: Sample[], { connector, destination }: Resources): string[] {
  function unmatched(settings: ColumnSettings, among: Sample[], target: string): string[] {
    if (!among.length || among.some(({ columns }) => !columns)) return []
    const present = among.flatMap(({ columns }) => columns!)
    const names = unmatchedNames(settings, present, destination.forbiddenInNames)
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
export async function checkRecords(resources: Resources): Promise<string | Warning> {
  const guard = new SettingsGuard(resources.services, resources.destination)
  const outcomes = await mapSideBySide(await topicsToLoad(resources), (topic) =>
    sample(resources, guard, topic).catch((error: unknown) => failureOf(topic, error)),
  )
  const failures = outcomes.filter((each) => each instanceof SyncError)
  if (failures.length) throw new SyncError(failures[0]!.code, failures.map(({ message }) => message).join(' '))
  const samples = outcomes as Sample[]
  const doubts = doubtsAbout(samples, resources)
  if (doubts.length) return { warning: doubts.join(' ') }
  const total = samples.reduce((sum, { decoded }) => sum + decoded, 0)
  return total ? `decoded ${total}; none was loaded` : 'no change is waiting'
}
