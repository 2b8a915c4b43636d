import { createTopic, Traffic } from './traffic.js'

/** Two tenants' topics share a table, and one topic is routed to three, of which the last first appears among the faults. */
export async function shapedTraffic(kafka, prefix, seed) {
  const traffic = new Traffic(kafka)
  traffic.settings = {}
  for (const [index, tenant] of ['north', 'south'].entries()) {
    const place = await createTopic(kafka, `${prefix}.${tenant}`, 1)
    const table = { mode: 'history', name: 'shared', addColumns: { tenant } }
    traffic.addTable({ ...table, ...place }, seed + index, true)
    traffic.settings[place.topic] = table
  }
  const place = await createTopic(kafka, `${prefix}.routed`, 3)
  traffic.settings[place.topic] = { routeBy: 'header.route', name: 'dbo.{route}' }
  for (const [index, mode] of ['upsert', 'append', 'soft-delete'].entries()) {
    const name = mode.replace('-', '_')
    const input = `${place.topic}/${name}`
    traffic.addTable(
      { mode, name, input, headers: { route: name }, silentTurns: index === 2 ? 4 : 0, ...place },
      seed + 2 + index,
      false,
    )
    traffic.settings[input] = { mode }
  }
  return traffic
}
