import pLimit from 'p-limit'
import { syncTable } from '../config/sync-tables.js'
import type { Destination } from '../core/destination.js'
import { connectorFolder } from '../core/lake.js'
import type { Intake, Source } from '../core/source.js'
import type { Output } from '../read/outputs/output.js'
import type { Services } from './services.js'

const CONCURRENT_SYNCS = 2

async function openOutput(services: Services, sync: string, intake: Intake): Promise<Output> {
  const { connector, readSecret } = services
  const { destination } = connector.syncs[sync]!
  if (destination.type === 'cognite')
    return new (await import('../read/cognite/cognite-output.js')).CogniteOutput(destination, readSecret)
  if (destination.type === 'table')
    return new (await import('../read/outputs/table-output.js')).TableOutput(
      intake.openTable(syncTable(connector, sync)!),
    )
  const [{ KafkaOutput }, { openKafkaProducer }] = await Promise.all([
    import('../read/outputs/kafka-output.js'),
    import('./kafka.js'),
  ])
  return new KafkaOutput(destination, () => openKafkaProducer(services, destination))
}

/** The connector file's `syncs`, if it has any. */
export async function openSyncs(services: Services, { lake }: Destination): Promise<Source | undefined> {
  const { connector, context } = services
  if (!Object.keys(connector.syncs).length) return undefined
  const [{ Reader }, { Sync }, { Versioned, nameSegment }] = await Promise.all([
    import('../read/reader.js'),
    import('../read/syncs/sync.js'),
    import('../read/versioned.js'),
  ])
  return {
    async run(intake, options) {
      const reader = new Reader(services, lake)
      const slot = pLimit(CONCURRENT_SYNCS)
      const syncs: InstanceType<typeof Sync>[] = []
      for (const [name, settings] of Object.entries(connector.syncs)) {
        const folder = `${connectorFolder(connector.name)}/_leases/${nameSegment(name)}`
        const output = await openOutput(services, name, intake)
        syncs.push(
          new Sync(name, settings, { reader, output, lease: new Versioned(lake, folder, context), slot, context }),
        )
      }
      try {
        // Run once, they go in the file's order, so that one can read what another has just loaded.
        if (options.once) for (const sync of syncs) await sync.run(options)
        else await Promise.all(syncs.map((sync) => sync.run(options)))
      } finally {
        await reader.close()
      }
    },
  }
}
