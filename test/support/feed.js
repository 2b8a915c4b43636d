import { mkdirSync, utimesSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { run } from '#src/operations/run/run.js'
import { readDeadLetters } from '#src/pipeline/dead-letters.js'
import { servicesIn, sqlIn } from './in-process.js'
import { scratch } from './scratch.js'

let writes = 0

/** A feed in a new folder, loaded in this process. `more` is laid over the connector's settings. */
export function feedIn(tables = {}, more = {}) {
  const folder = scratch()
  const root = join(folder, 'in')
  mkdirSync(root)
  const settings = { source: { type: 'feed', path: root }, tables, ...more }
  const feed = {
    folder,
    root,
    settings,
    /** Dates the files a minute back, so that a run need not wait for them to settle. */
    put(files, { ageMs = 60_000, root: into = root } = {}) {
      for (const [name, content] of Object.entries(files)) {
        const path = join(into, name)
        mkdirSync(dirname(path), { recursive: true })
        writeFileSync(path, content)
        const seconds = (Date.now() - ageMs + writes++) / 1000
        utimesSync(path, seconds, seconds)
      }
    },
    /** Gives the run's result, with `error` for why its first table stopped. */
    async attempt(context) {
      const result = await run(servicesIn(folder, settings, context), { once: true })
      return { ...result, error: [...result.stopped.values()][0] }
    },
    async load(files = {}, context = undefined) {
      feed.put(files)
      const result = await feed.attempt(context)
      if (result.error) throw result.error
      return result
    },
    sql: (...statements) => sqlIn(folder, ...statements),
    /** Each row as its cells joined by `|`, sorted. */
    rows: async (columns, table = 't') =>
      (await feed.sql(`SELECT ${columns} FROM dbo.${table} ORDER BY ALL`)).map((row) => row.map(String).join('|')),
    types: async (table = 't') =>
      Object.fromEntries(
        (await feed.sql(`SELECT column_name, column_type FROM (DESCRIBE dbo.${table})`)).filter(
          ([name]) => name[0] !== '_',
        ),
      ),
    async letters() {
      const services = servicesIn(folder, settings)
      const letters = []
      for await (const letter of readDeadLetters(
        await services.lake(services.connector.destination),
        services.connector.name,
      ))
        letters.push(letter)
      return letters
    },
  }
  return feed
}

/** A clock whose sleeps pass at once, and are recorded. */
export function steppingClock(startMs) {
  const clock = {
    atMs: startMs,
    sleeps: [],
    nowMs: () => clock.atMs,
    steadyMs: () => clock.atMs,
    async sleep(ms, signal) {
      signal?.throwIfAborted()
      clock.sleeps.push(ms)
      clock.atMs += ms
    },
  }
  return clock
}
