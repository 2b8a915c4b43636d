import { distance } from 'fastest-levenshtein'
import type { Connector } from '../../config/connector.js'
import { tableSettings } from '../../config/table-settings.js'
import { Services } from '../../connector/services.js'
import { rowsOf } from '../../core/batch.js'
import type { Destination } from '../../core/destination.js'
import { SyncError } from '../../core/errors.js'
import { inputPattern } from '../../core/name-patterns.js'
import { onceItWorks } from '../../core/once.js'
import { retry } from '../../core/retry.js'
import { qualifiedName, type TableSettings } from '../../core/table.js'
import { namesSeen } from '../../shaping/applied-shaping.js'
import { firstBatch } from '../dry-run/topics.js'
import { findTables } from '../shared/named-tables.js'
import { withResources } from '../shared/resources.js'
import type { Resources } from '../shared/topic-table.js'

/** The second is enough to meet a field that only some records have. */
const SAMPLE_RECORDS = [10, 10_000]
const MAX_TYPING_ERRORS = 2

const digitless = (name: string): string => name.replace(/\d+/g, '0')

/** Whether a key under `tables` that does not match this input was probably meant to. */
function resembles(connector: Connector, key: string, input: string): boolean {
  const [wanted, name] = [key.toLowerCase(), input.toLowerCase()]
  const table = qualifiedName(tableSettings(connector, input).table).toLowerCase()
  const endings = name.split('.').map((_, index, parts) => parts.slice(index).join('.'))
  if ([...endings, table].some((each) => inputPattern(wanted).test(each))) return true
  // A slip of the finger cannot be told from a later topic for sure, so it counts only where values would leak.
  const { include, exclude, hash, where } = connector.tables[key] ?? connector.tablePatterns[key] ?? {}
  if (!(include ?? exclude ?? hash ?? where) || digitless(wanted) === digitless(name)) return false
  const literal = wanted.replace(/^\*\.?|\*/g, '')
  const allowed = Math.min(MAX_TYPING_ERRORS, literal.split('.').at(-1)!.length / 2)
  return endings.some((ending) => distance(literal, ending) <= allowed)
}

/** Finds the mistakes in `tables` and `tableDefaults` that only the source as a whole can show. Each would leak values. */
export class SettingsGuard {
  readonly #services: Services
  readonly #destination: Destination
  readonly #confirmedInputs = new Set<string>()
  readonly #seen = new Set<string>()
  #survey: (() => Promise<void>) | undefined

  constructor(services: Services, destination: Destination) {
    this.#services = services
    this.#destination = destination
  }

  /** Throws if the table must not be written. `unseen` are names in its shaping that only another table can have had. */
  async confirm(settings: TableSettings, unseen: string[]): Promise<void> {
    if (!this.#confirmedInputs.has(settings.input)) await this.#checkKeys(settings)
    this.#confirmedInputs.add(settings.input)
    const lacking = (): string | undefined => unseen.find((name) => !this.#seen.has(name))
    if (lacking() === undefined) return
    await (this.#survey ??= onceItWorks(() =>
      withResources(this.#services, (each) => this.#noteNames(each), this.#destination),
    ))()
    const name = lacking()
    if (name === undefined) return
    // After a reset the source is looked at anew.
    this.#survey = undefined
    throw new SyncError(
      'USAGE',
      `Nothing was loaded into ${qualifiedName(settings.table)}, because no table has ${name}, which its settings name. Correct its spelling. If it comes only later or now and then, write it as a pattern: "${name}*".`,
    )
  }

  /** A key that matches nothing is allowed, since its topic may come later, unless it looks meant for this one. */
  async #checkKeys({ input, route }: TableSettings): Promise<void> {
    const { connector } = this.#services
    if (
      input.startsWith('sync:') ||
      (input.includes('/') && route === undefined) ||
      Object.hasOwn(connector.tables, input)
    )
      return
    const keys = Object.keys({ ...connector.tables, ...connector.tablePatterns })
    const doubted = keys.filter((key) => !inputPattern(key).test(input) && resembles(connector, key, input))
    if (!doubted.length) return
    const inputs = await this.#existingInputs()
    const key = doubted.find((each) => !inputs.some((other) => inputPattern(each).test(other)))
    if (key === undefined) return
    throw new SyncError(
      'USAGE',
      `Nothing was loaded from ${input}, because the settings for ${key} under tables match nothing, and may be meant for it. Write its whole name there, in its own letter case. If they are for something that comes later, add an entry for ${input} too.`,
    )
  }

  async #existingInputs(): Promise<string[]> {
    const { connector, context } = this.#services
    if (connector.source?.type === 'feed') {
      const { openFeedSource } = await import('../../connector/feeds.js')
      const unlisted = new Services({ ...connector, tables: {} }, context)
      return (await openFeedSource(unlisted, connector.source, this.#destination.lake)).inputs()
    }
    return this.#services.withRecordLog((log) => retry(context, () => log.topics()))
  }

  /** Notes the names that each table has had, or that its next records have. */
  async #noteNames(resources: Resources): Promise<void> {
    const { services, connector, context, destination } = resources
    const note = (names: Iterable<string> = []): void => [...names].forEach((name) => this.#seen.add(name))
    const tables = (await findTables(resources, [])).map(({ settings }) => settings)
    const states = await retry(context, () => destination.inspectTables(tables))
    tables.forEach((settings, index) => note(namesSeen(states[index]!, settings)))
    const isKnown = ({ sharedNames }: TableSettings): boolean => sharedNames.every((name) => this.#seen.has(name))
    if (connector.source?.type === 'feed' && !tables.every(isKnown)) {
      const { dryRunFeed } = await import('../dry-run/feeds.js')
      return dryRunFeed(services, connector.source, destination, {
        planned: ({ batch }) => note(batch && rowsOf(batch).sourceColumns?.seen),
        wouldStop: () => {},
      })
    }
    const samples = SAMPLE_RECORDS.flatMap((maxRecords) => tables.map((settings) => ({ ...settings, maxRecords })))
    for (const settings of resources.log ? samples : []) {
      if (isKnown(settings)) continue
      // A table that cannot be read says why in its own turn.
      const first = await firstBatch(resources, settings).catch(() => undefined)
      note(first?.batch?.sourceColumns?.seen)
    }
  }
}
