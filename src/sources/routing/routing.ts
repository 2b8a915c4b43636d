import { withSchemas } from '../../changes/framing.js'
import type { SchemaSource } from '../../changes/schemas/schema-source.js'
import type { Connector } from '../../config/connector.js'
import { isRouted, tableSettings } from '../../config/table-settings.js'
import type { Context } from '../../core/context.js'
import type { Lake } from '../../core/lake.js'
import { LIMITS } from '../../core/limits.js'
import { getOrAdd } from '../../core/once.js'
import { routeInput, topicOf } from '../../core/routes.js'
import type { Intake, RecordLog, Source } from '../../core/source.js'
import { readersFor } from './cut.js'
import { RouteList } from './route-list.js'
import { Router } from './router.js'

/** How many records of each partition show a topic's routes before it has been loaded. */
const SAMPLE_RECORDS = 10_000

export interface RoutingDependencies {
  connector: Connector
  lake: Lake
  schemas: SchemaSource | undefined
  context: Context
}

/** A source whose routed topics reach the intake as one topic for each route. */
export function routedSource(source: Source, { connector, lake, schemas, context }: RoutingDependencies): Source {
  const routers = new Map<string, Router>()
  const routing = (intake: Intake): Intake => ({
    openTable: (settings) => intake.openTable(settings),
    openTopic(topic) {
      if (!isRouted(connector, topic.name)) return intake.openTopic(topic)
      void routers.get(topic.name)?.close()
      const settings = tableSettings(connector, topic.name)
      const list = new RouteList(lake, connector.name, settings)
      routers.set(topic.name, new Router(topic, { settings, list, intake, schemas, context }))
      return routers.get(topic.name)!
    },
  })
  return { run: (intake, options) => source.run(routing(intake), options) }
}

async function sampleRoutes(
  log: RecordLog,
  topic: string,
  { connector, schemas }: RoutingDependencies,
): Promise<string[]> {
  const { routes: reader } = readersFor(tableSettings(connector, topic), schemas)
  const routes = new Set<string | undefined>()
  for (const { partition, start, end } of await log.ranges(topic)) {
    for await (const run of log.scan(topic, partition, start, Math.min(end, start + SAMPLE_RECORDS))) {
      for (let index = 0; index < run.count && routes.size < LIMITS.routes; index++)
        routes.add((await withSchemas(schemas, () => reader.read(run, index))).route)
    }
  }
  return [...routes].filter((route) => route !== undefined)
}

/** A log in which each route stands in place of its topic. A route's reader passes over the others' records itself. */
export function routedLog(log: RecordLog, deps: RoutingDependencies): RecordLog {
  const { connector, lake } = deps
  const lists = new Map<string, RouteList>()
  const samples = new Map<string, string[]>()
  async function inputsOf(topic: string): Promise<string[]> {
    if (!isRouted(connector, topic)) return [topic]
    const list = getOrAdd(lists, topic, () => new RouteList(lake, connector.name, tableSettings(connector, topic)))
    if (!samples.has(topic)) samples.set(topic, await sampleRoutes(log, topic, deps))
    const routes = new Set([...(await list.routes()), ...samples.get(topic)!])
    return routes.size ? [...routes].sort().map((route) => routeInput(topic, route)) : [topic]
  }
  // Every other method that takes an argument takes the topic first, and the logs have more of them than `RecordLog`.
  return new Proxy(log, {
    get(target, name) {
      if (name === 'topics') return async () => (await Promise.all((await log.topics()).map(inputsOf))).flat()
      const member: unknown = Reflect.get(target, name)
      if (typeof member !== 'function') return member
      return (first: unknown, ...rest: unknown[]) =>
        member.call(target, typeof first === 'string' ? topicOf(first) : first, ...rest)
    },
  })
}
