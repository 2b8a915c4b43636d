import { appendFileSync } from 'node:fs'
import { join } from 'node:path'
import { parseConnector } from '#src/config/load.js'
import { run } from '#src/operations/run/run.js'
import { Services } from '#src/connector/services.js'
import { createContext } from '#src/core/context.js'
import { SharedFile } from '#src/duckdb/shared-file.js'
import { connectorIn } from './cli.js'

export function servicesIn(folder, settings, context = {}) {
  return new Services(
    parseConnector(connectorIn(folder, settings), folder),
    createContext({ patienceMs: 30_000, ...context }),
  )
}

/** `run --once`, without the cost of a process. */
export const runOnce = (folder, settings, context) => run(servicesIn(folder, settings, context), { once: true })

/** A change log in kcat's format. `add` takes `{ key, value, topic, partition, timestampMs, headers }`, and numbers the offsets. */
export function changeLogIn(folder, defaultTopic = 't') {
  const path = join(folder, 'changes.jsonl')
  const offsets = new Map()
  const text = (part) => (part === undefined || part === null ? null : String(part))
  function line({ topic = defaultTopic, partition = 0, timestampMs, key, value, headers, atOffset }) {
    const offset = atOffset ?? offsets.get(`${topic} ${partition}`) ?? 0
    offsets.set(`${topic} ${partition}`, offset + 1)
    return `${JSON.stringify({ topic, partition, offset, ts: timestampMs, headers, key: text(key), payload: text(value) })}\n`
  }
  appendFileSync(path, '')
  return {
    source: { type: 'file', path, format: 'kcat' },
    add: (records) => appendFileSync(path, records.map(line).join('')),
  }
}

/** Runs statements on the embedded warehouse in `folder`/data. If the last is a SELECT, returns its rows as arrays of text. */
export async function sqlIn(folder, ...statements) {
  const file = SharedFile.at(join(folder, 'data', 'warehouse.duckdb'))
  try {
    return await file.use(async (session) => {
      const query = /^\s*(SELECT|WITH|FROM)\b/i.test(statements.at(-1)) ? statements.pop() : undefined
      await session.run([`USE ${file.catalog}`, ...statements].join(';'))
      return query && (await session.query(query)).map(Object.values)
    })
  } finally {
    await file.release()
  }
}
