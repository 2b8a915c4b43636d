import { SyncError } from '../../core/errors.js'
import { shortHash } from '../../core/hash.js'
import { connectorFolder, type Lake, pathSegment } from '../../core/lake.js'
import { StoredFormat } from '../../core/stored-format.js'
import type { TableSettings } from '../../core/table.js'

const ENTRY = new StoredFormat<{ route: string; routeBy: string }>('route')

/**
 * The routes that a topic has had, a file for each. A route is listed before any table's checkpoint passes its first
 * record. So reading on from the least of the listed routes' positions misses no record of any route.
 */
export class RouteList {
  readonly #lake: Lake
  readonly #folder: string
  readonly #settings: TableSettings
  /** By path. */
  readonly #known = new Map<string, string>()

  constructor(lake: Lake, connector: string, settings: TableSettings) {
    this.#lake = lake
    this.#folder = `${connectorFolder(connector)}/routes/${pathSegment(settings.input)}`
    this.#settings = settings
  }

  async routes(): Promise<string[]> {
    const { input, routeBy } = this.#settings
    for (const { path } of await this.#lake.list(this.#folder)) {
      if (this.#known.has(path) || !path.endsWith('.json')) continue
      const entry = (await ENTRY.read(this.#lake, path))!
      if (entry.routeBy !== routeBy) {
        const remedy = `Set routeBy back. Or delete ${this.#lake.locate(this.#folder)}, and reset or drop its tables.`
        throw new SyncError('SHAPING_CHANGED', `${input} has been routed by ${entry.routeBy}. ${remedy}`)
      }
      this.#known.set(path, entry.route)
    }
    return [...this.#known.values()]
  }

  /** False if it was listed already. A hash names the file, since a folder may not tell letter cases apart. */
  add(route: string): Promise<boolean> {
    const entry = ENTRY.stringify({ route, routeBy: this.#settings.routeBy! })
    return this.#lake.create(`${this.#folder}/${shortHash(route, 16)}.json`, Buffer.from(`${entry}\n`))
  }
}
