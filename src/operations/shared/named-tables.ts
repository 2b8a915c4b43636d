import { syncTables } from '../../config/sync-tables.js'
import { tableSettings } from '../../config/table-settings.js'
import { foldName } from '../../core/column-names.js'
import { SyncError } from '../../core/errors.js'
import { qualifiedName, type TableSettings } from '../../core/table.js'
import { labelOf } from '../../shaping/shared-table.js'
import { findInputs, type Resources } from './topic-table.js'

/** One of the connector's tables, whatever fills it. */
export interface NamedTable {
  settings: TableSettings
  /** Absent for a topic's table. A feed's child tables are filled together with their parent, which comes first. */
  family?: FedTable[]
}

/** A table that a feed or a sync fills. */
export interface FedTable {
  settings: TableSettings
  /** The periods that could be loaded again. Absent where the source cannot tell. */
  periods?(): Promise<string[]>
}

const nameOf = ({ settings }: NamedTable): string => qualifiedName(settings.table)

/** A child table's input is `<table>/<column>`. */
const parentOf = ({ settings }: FedTable): string => settings.input.split('/')[0]!

async function fedTables({ services, connector, destination }: Resources): Promise<NamedTable[]> {
  const { source } = connector
  const ofFeed =
    source?.type === 'feed'
      ? await (await import('./feed-tables.js')).feedTables(services, source, destination.lake)
      : []
  const tables = [...ofFeed, ...syncTables(connector).map((settings) => ({ settings }))]
  return tables.map((table) => ({ ...table, family: tables.filter((each) => parentOf(each) === parentOf(table)) }))
}

/** The tables that a user means by their names, or by those of their inputs. With no names, all of them. */
export async function findTables(resources: Resources, names: string[]): Promise<NamedTable[]> {
  const { connector, log } = resources
  const fed = await fedTables(resources)
  const ofTopic = (topic: string): NamedTable => ({ settings: tableSettings(connector, topic) })
  if (!names.length) return [...(await findInputs(resources, [])).map(ofTopic), ...fed]

  async function find(name: string): Promise<NamedTable[]> {
    const isNamed = ({ settings }: NamedTable): boolean =>
      [qualifiedName(settings.table), labelOf(settings)].some((each) =>
        [name, `dbo.${name}`].map(foldName).includes(foldName(each)),
      )
    const named = [fed.filter(({ settings }) => settings.input === name), fed.filter(isNamed)].find(
      ({ length }) => length,
    )
    if (named) return named
    if (log) return (await findInputs(resources, [name])).map(ofTopic)
    const known = fed.slice(0, 20).map(nameOf).join(', ') || 'none'
    throw new SyncError('USAGE', `Connector ${connector.name} has no table ${name}. Its tables include ${known}.`)
  }
  const found = (await Promise.all(names.map(find))).flat()
  return [...new Map(found.map((table) => [table.settings.input, table])).values()]
}

/** Each family once, and each topic's table alone. */
export function familiesOf(tables: NamedTable[]): NamedTable[] {
  return [...new Map(tables.map((table) => [(table.family?.[0] ?? table).settings.input, table])).values()]
}
