import assert from 'node:assert/strict'
import { readFileSync, renameSync, writeFileSync } from 'node:fs'
import { discard } from '#src/operations/dead-letters/discard.js'
import { resetTables } from '#src/operations/reset/reset-tables.js'
import { withResources } from '#src/operations/shared/resources.js'
import { readDeadLetters } from '#src/pipeline/dead-letters.js'
import { replayTable } from '#src/operations/dead-letters/replay.js'
import { topicTableOf } from '#src/operations/shared/topic-table.js'
import { verifyTable } from '#src/operations/verify/verify.js'
import { jsonLines, writeConnector } from './cli.js'
import { changeLogIn, runOnce, servicesIn, sqlIn } from './in-process.js'
import { warehouseRows } from './model.js'
import { scratch } from './scratch.js'

export async function collect(items) {
  const all = []
  for await (const item of items) all.push(item)
  return all
}

/** The findings of a verification that are not zero. An empty table that agrees has `equal: 0`. */
export function findings({ rows }) {
  const found = Object.entries(rows).filter(([, count]) => count)
  return found.length ? Object.fromEntries(found) : { equal: 0 }
}

/** Topic `t` in a change log, its table, and the recovery commands, in this process. `settings` may be changed. */
export function tableUnderTest(table = {}, more = {}) {
  const folder = scratch()
  let log = changeLogIn(folder)
  const { path } = log.source
  const settings = { source: log.source, tables: { t: table }, ...more }
  const use = (work) => withResources(servicesIn(folder, settings), work)
  const replace = (text) => {
    writeFileSync(`${path}.new`, text)
    renameSync(`${path}.new`, path)
  }
  const it = {
    folder,
    settings,
    use,
    add: (records) => log.add(records),
    file: () => writeConnector(folder, settings),
    /** The code with which the table stopped, if it did. */
    run: async () => (await runOnce(folder, settings)).stopped.values().next().value?.code,
    async load(records = []) {
      log.add(records)
      assert.deepEqual([...(await runOnce(folder, settings)).stopped], [])
    },
    /** `edit` gives each of kcat's lines anew, or nothing to remove it as retention and compaction do. */
    rewrite(edit) {
      const lines = jsonLines(readFileSync(path, 'utf8')).flatMap((line) => edit(line) || [])
      replace(lines.map((line) => `${JSON.stringify(line)}\n`).join(''))
    },
    recreate(records) {
      replace('')
      log = changeLogIn(folder)
      log.add(records)
    },
    sql: (...statements) => sqlIn(folder, ...statements),
    rows: () => use(({ destination }) => warehouseRows(destination.warehouse)),
    state: () => use((site) => topicTableOf(site, 't').loader.inspect()),
    letters: () => use(({ connector, destination }) => collect(readDeadLetters(destination.lake, connector.name))),
    reset: (request = {}) => resetTables(servicesIn(folder, settings), ['dbo.t'], request),
    discard: async (request = {}) => (await discard(servicesIn(folder, settings), 'dbo.t', request)).letters,
    /** With less `memory` than a connector file may ask for, a few rows make many batches and parts. */
    verify: (memory) =>
      use((site) => {
        if (memory) site.connector.batch.memory = memory
        return verifyTable(topicTableOf(site, 't'))
      }),
    replay: (options = {}) => use((site) => collect(replayTable(topicTableOf(site, 't'), options))),
  }
  return it
}

/** Runs `intercept(apply)` in place of each attempt to commit through this destination. */
export function interceptCommits(destination, intercept) {
  const table = destination.table.bind(destination)
  destination.table = (settings) => {
    const store = table(settings)
    const stage = store.stage.bind(store)
    store.stage = async (batch, loadId) => {
      const staged = await stage(batch, loadId)
      return { ...staged, apply: (state, next) => intercept(() => staged.apply(state, next)) }
    }
    return store
  }
}

/** Loads the records with some of them unreadable, and then mends those in the log. */
export async function loadSpoiled(it, records, isSpoiled) {
  await it.load(records.map((record, index) => (isSpoiled(record, index) ? { ...record, value: '{' } : record)))
  it.rewrite((line) => {
    const record = records.find(
      (each, index) => (each.partition ?? 0) === line.partition && (each.offset ?? index) === line.offset,
    )
    return { ...line, payload: record.value }
  })
}
