import { SchemaCache } from '../changes/schemas/schema-cache.js'
import { SchemaFolder } from '../changes/schemas/schema-folder.js'
import { SchemaRegistry } from '../changes/schemas/schema-registry.js'
import type { SchemaSource } from '../changes/schemas/schema-source.js'
import type { Connector } from '../config/connector.js'
import type { DestinationSettings, WarehouseSettings } from '../config/destinations.js'
import type { LakeLocation } from '../config/fabric.js'
import { secretReader } from '../config/secrets.js'
import type { SecretReader } from '../config/values.js'
import type { Context } from '../core/context.js'
import type { Destination } from '../core/destination.js'
import { SyncError } from '../core/errors.js'
import type { Lake } from '../core/lake.js'
import { onceItWorks } from '../core/once.js'
import type { RecordLog, Source } from '../core/source.js'
import type { Warehouse } from '../destinations/warehouse/warehouse.js'
import type { Fabric } from '../fabric/fabric.js'
import { FolderLake } from '../lake/folder-lake.js'
import type { RoutingDependencies } from '../sources/routing/routing.js'
import type { Access } from './access.js'

const hasRoutes = ({ tableDefaults, tables, tablePatterns }: Connector): boolean =>
  [tableDefaults, ...Object.values({ ...tables, ...tablePatterns })].some((options) => options?.routeBy)

/** A warehouse's lake may be in another workspace. */
const lakeOf = (settings: DestinationSettings): LakeLocation =>
  settings.type === 'warehouse'
    ? { ...settings, workspace: settings.lakehouseWorkspace ?? settings.workspace }
    : settings

/** Makes what a connector file describes. Client libraries are imported only when needed, to start quickly. */
export class Services implements Access {
  readonly connector: Connector
  readonly context: Context
  readonly readSecret: SecretReader
  #fabric: Promise<Fabric> | undefined

  constructor(connector: Connector, context: Context) {
    const { hashKey } = connector
    this.connector = { ...connector, readHashKey: hashKey ? onceItWorks(() => this.readSecret(hashKey)) : undefined }
    this.context = context
    this.readSecret = secretReader(async (url) => (await this.fabric()).readVaultSecret(url))
  }

  fabric(): Promise<Fabric> {
    return (this.#fabric ??= import('../fabric/fabric.js').then(
      ({ Fabric }) => new Fabric(this.connector, this.readSecret, this.context),
    ))
  }

  async lake({ path, workspace, lakehouse }: LakeLocation): Promise<Lake> {
    if (path) return new FolderLake(path)
    return new (await import('../lake/one-lake.js')).OneLake(await this.fabric(), workspace!, lakehouse!)
  }

  /** The connector's own destination, or one of its external sources. Nothing is contacted until it is used. */
  async destination(settings: DestinationSettings = this.connector.destination): Promise<Destination> {
    if (settings.type === 'lakehouse') return (await import('./lakehouse.js')).openLakehouse(this, settings)
    const { WarehouseDestination } = await import('../destinations/warehouse/warehouse-destination.js')
    const lake = await this.lake(lakeOf(settings))
    const options = { connector: this.connector.name, archive: settings.archive }
    return new WarehouseDestination(await this.warehouse(settings), lake, options, this.context)
  }

  async withDestination<T>(work: (destination: Destination) => Promise<T>, settings?: DestinationSettings): Promise<T> {
    const destination = await this.destination(settings)
    return work(destination).finally(() => destination.close())
  }

  async warehouse(settings: WarehouseSettings): Promise<Warehouse> {
    if (settings.path)
      return new (await import('../destinations/warehouse/embedded-warehouse.js')).EmbeddedWarehouse(settings.path)
    const { FabricWarehouse } = await import('../destinations/warehouse/fabric-warehouse.js')
    return new FabricWarehouse(await this.fabric(), settings)
  }

  async source({ lake }: Destination): Promise<Source | undefined> {
    const { source } = this.connector
    if (!source) return undefined
    if (source.type === 'feed') return (await import('./feeds.js')).openFeedSource(this, source, lake)
    const topics =
      source.type === 'kafka'
        ? await (await import('./kafka.js')).openKafkaSource(this, source)
        : new (await import('../sources/file/file-source.js')).FileSource(source, this.context)
    if (!hasRoutes(this.connector)) return topics
    return (await import('../sources/routing/routing.js')).routedSource(topics, this.#routingDeps(lake))
  }

  async recordLog(): Promise<RecordLog> {
    const log = await this.#topicLog()
    if (!hasRoutes(this.connector)) return log
    const deps = this.#routingDeps(await this.lake(lakeOf(this.connector.destination)))
    return (await import('../sources/routing/routing.js')).routedLog(log, deps)
  }

  async withRecordLog<T>(work: (log: RecordLog) => Promise<T>): Promise<T> {
    const log = await this.recordLog()
    return work(log).finally(() => log.close())
  }

  #routingDeps(lake: Lake): RoutingDependencies {
    return { connector: this.connector, lake, schemas: this.schemaRegistry(), context: this.context }
  }

  async #topicLog(): Promise<RecordLog> {
    const { source } = this.connector
    if (source?.type === 'kafka') return (await import('./kafka.js')).openKafkaLog(this, source)
    if (source?.type === 'file') return (await import('../sources/file/change-log.js')).ChangeLog.open(source)
    throw new SyncError('USAGE', 'This command needs a connector with a kafka or file source.')
  }

  schemaRegistry(): SchemaSource | undefined {
    const { source } = this.connector
    if (source?.type === 'file' && source.schemas)
      return new SchemaCache(new SchemaFolder(source.schemas), this.context)
    const settings = source?.type === 'kafka' || source?.type === 'file' ? source.schemaRegistry : undefined
    return settings && new SchemaCache(new SchemaRegistry(settings, this.readSecret, this.context), this.context)
  }
}
