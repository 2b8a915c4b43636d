import type { Context } from '../core/context.js'
import { SyncError } from '../core/errors.js'
import { basicAuthorization, request } from '../core/http.js'
import { placeholderBytes, UNAVAILABLE_VALUE } from '../core/rescued.js'
import type { Hazard } from './source-database.js'

type Settings = Record<string, string | undefined>

/** One of Debezium's source connectors, as Kafka Connect has it. */
export interface DebeziumConnector {
  name: string
  /** Starts the names of its topics, and is `source.name` in its events. */
  prefix: string | undefined
  settings: Settings
  /** Of the connector and of each task. */
  states: string[]
}

interface Listed {
  info?: { config?: Settings }
  status?: { connector?: { state: string }; tasks?: { state: string }[] }
}

/** Asks Kafka Connect's REST API, and changes nothing. */
export async function debeziumConnectors(
  { url, username, password = '' }: { url: string; username?: string; password?: string },
  { signal }: Context,
): Promise<DebeziumConnector[]> {
  const response = await request('Kafka Connect', `${url.replace(/\/+$/, '')}/connectors?expand=info&expand=status`, {
    headers: { accept: 'application/json', ...(username && { authorization: basicAuthorization(username, password) }) },
    // A redirect would take the password along.
    redirect: 'manual',
    signal,
  })
  const listed = response.ok ? ((await response.json().catch(() => undefined)) as Record<string, Listed>) : undefined
  if (!listed || Array.isArray(listed)) {
    const remedy = [401, 403].includes(response.status) ? 'username and password' : 'url'
    const message = `Kafka Connect answered ${response.status}, with no list of connectors. Check the ${remedy} under database.connect.`
    throw new SyncError('FAILED', message)
  }
  return Object.entries(listed).flatMap(([name, { info: { config: settings = {} } = {}, status = {} }]) => {
    if (!/^io\.debezium\.connector\.(?!jdbc)/.test(settings['connector.class'] ?? '')) return []
    const states = [status.connector, ...(status.tasks ?? [])].flatMap((each) => each?.state ?? [])
    return { name, prefix: settings['topic.prefix'] ?? settings['database.server.name'], settings, states }
  })
}

/** A setting, the values of it that do harm, what they do, and the value that does not. */
const HARMFUL: [name: string, values: RegExp, effect: string, safe: string][] = [
  ['skipped.operations', /\b[cud]\b/, 'those changes are never sent', 'none'],
  ['decimal.handling.mode', /^double$/, 'long decimals are rounded', 'precise'],
  ['time.precision.mode', /^connect$/, 'times are cut to the millisecond', 'adaptive_time_microseconds'],
  ['event.processing.failure.handling.mode', /^(warn|skip|ignore)$/, 'a change that cannot be read is dropped', 'fail'],
  ['inconsistent.schema.handling.mode', /^(warn|skip)$/, 'a change to an unknown table is dropped', 'fail'],
  ['errors.tolerance', /^all$/, 'a change that cannot be converted is dropped', 'none'],
]

const valueIn = (settings: Settings, name: string): string | undefined => settings[name]?.trim().toLowerCase()

export const sendsUnsignedExactly = ({ settings }: DebeziumConnector): boolean =>
  valueIn(settings, 'bigint.unsigned.handling.mode') === 'precise'

function converterHazards(settings: Settings): Hazard[] {
  const converter = settings['value.converter']
  const [json, registry] = ['replace.null.with.default', 'ignore.default.for.nullables'].map(
    (name) => `value.converter.${name}`,
  )
  const effect = "a null is sent as its column's default"
  if (!converter) {
    // Connect passes a connector's settings for a converter on only if the connector names it.
    const cause = `It takes its converter from the worker, whose settings cannot be read. By default ${effect}.`
    return [
      { cause, cure: `Set value.converter in the connector, with ${json}=false or ${registry}=true.`, isWarning: true },
    ]
  }
  const [name, safe] = converter.startsWith('org.apache.kafka.') ? [json!, 'false'] : [registry!, 'true']
  if (valueIn(settings, name) === safe || !/^(org\.apache\.kafka|io\.confluent)\./.test(converter)) return []
  return [{ cause: `${name} is not ${safe}, so ${effect}.`, cure: `Set ${name}=${safe}.` }]
}

function flatteningHazards(settings: Settings): Hazard[] {
  const transforms = (settings.transforms ?? '').split(',').map((name) => `transforms.${name.trim()}`)
  return transforms
    .filter((prefix) => settings[`${prefix}.type`]?.endsWith('.ExtractNewRecordState'))
    .flatMap((prefix) => {
      const [nulls, deletes] = [`${prefix}.replace.null.with.default`, `${prefix}.delete.tombstone.handling.mode`]
      const hazards: Hazard[] = []
      if (valueIn(settings, nulls) !== 'false')
        hazards.push({
          cause: `${nulls} is not false, so a null is sent as its column's default.`,
          cure: `Set ${nulls}=false.`,
        })
      const [mode, older] = [valueIn(settings, deletes), valueIn(settings, `${prefix}.delete.handling.mode`)]
      const keepsTombstones = valueIn(settings, `${prefix}.drop.tombstones`) === 'false'
      const cure = `Set ${deletes}=rewrite.`
      if (mode === 'drop' || (!mode && older === 'drop' && !keepsTombstones))
        hazards.push({ cause: `${prefix} drops deletes.`, cure })
      else if (!mode && !older && !keepsTombstones)
        hazards.push({
          cause: `${prefix} drops deletes by default in older releases of Debezium.`,
          cure,
          isWarning: true,
        })
      return hazards
    })
}

/** `placeholders` are those that the tables of its topics expect. Values are never quoted whole, since some are secrets. */
export function settingHazards({ name, settings, states }: DebeziumConnector, placeholders: Buffer[]): Hazard[] {
  const hazards: Hazard[] = [...converterHazards(settings), ...flatteningHazards(settings)]
  for (const [setting, values, effect, safe] of HARMFUL) {
    const value = valueIn(settings, setting) ?? ''
    if (values.test(value))
      hazards.push({ cause: `${setting} is ${value}, so ${effect}.`, cure: `Set ${setting}=${safe}.` })
  }
  const bytes = placeholderBytes(settings['unavailable.value.placeholder'] ?? UNAVAILABLE_VALUE)
  if (placeholders.some((expected) => !expected.equals(bytes))) {
    const cause =
      'unavailable.value.placeholder is not the placeholder of its tables, so it would be loaded as a value.'
    hazards.push({ cause, cure: 'Set placeholder under tableDefaults to the same.' })
  }
  if (/\bt\b/.test(valueIn(settings, 'skipped.operations') ?? 't'))
    hazards.push({ cause: 'Truncates are not sent.', cure: 'Set skipped.operations=none.', isWarning: true })
  if (/^(never|no_data|schema_only)$/.test(valueIn(settings, 'snapshot.mode') ?? ''))
    hazards.push({
      cause: 'It sends no rows from before its start.',
      cure: 'Take an incremental snapshot, or import them.',
      isWarning: true,
    })
  const stalled = states.find((state) => state !== 'RUNNING')
  const action =
    stalled === 'FAILED' ? 'POST /connectors/NAME/restart?includeTasks=true' : 'PUT /connectors/NAME/resume'
  if (stalled)
    hazards.push({
      cause: `It is ${stalled}, so it sends nothing.`,
      cure: `Read its status, and then ${action.replace('NAME', () => encodeURIComponent(name))}.`,
    })
  return hazards
}
