import { hostname } from 'node:os'
import type { Connector } from '../config/connector.js'
import { tableSettings } from '../config/table-settings.js'
import { shortHash } from '../core/hash.js'

function tableOf(connector: Connector, topic: string): unknown {
  try {
    return tableSettings(connector, topic).table
  } catch {
    // Whoever is given the topic says why it names no table.
    return undefined
  }
}

/**
 * Stands for the table that this process would load a topic into. It errs towards differing: two instances that
 * wrongly differ both read the topic, which the fence makes safe, where two that wrongly agree leave a table unloaded.
 */
export function targetOf(connector: Connector, topic: string): string {
  const { destination, identity } = connector
  const item = destination.type === 'warehouse' ? destination.warehouse : destination.lakehouse
  const tenant = 'tenantId' in identity ? identity.tenantId : undefined
  const place = destination.path ? [hostname(), destination.path] : [tenant, destination.workspace, item]
  return shortHash(JSON.stringify([destination.type, place, tableOf(connector, topic)]))
}
