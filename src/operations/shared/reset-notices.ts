import type { Ledger } from '../../core/checkpoint.js'
import { DAY_MS } from '../../core/clock.js'
import { connectorFolder, type Lake } from '../../core/lake.js'
import { loadStartMs, newLoadId } from '../../core/load-id.js'
import { retry } from '../../core/retry.js'
import { StoredFormat } from '../../core/stored-format.js'
import type { Resources } from './topic-table.js'

const NOTICE = new StoredFormat<{ input: string }>('reset notice')
const KEPT_MS = 7 * DAY_MS

const folderOf = (connector: string): string => `${connectorFolder(connector)}/resets`

/** Tells idle instances, which send no SQL, to read a table's checkpoint again. Only their promptness depends on it. */
export function announceReset({ connector, context, destination: { lake } }: Resources, input: string): Promise<void> {
  return retry(context, async () => {
    const nowMs = context.clock.nowMs()
    await NOTICE.write(lake, `${folderOf(connector.name)}/${newLoadId(nowMs)}.json`, { input })
    for (const path of await listResetNotices(lake, connector.name))
      if (loadStartMs(path.slice(path.lastIndexOf('/')))! < nowMs - KEPT_MS) await lake.remove(path)
  })
}

/** Their paths, which are never reused. */
export async function listResetNotices(lake: Lake, connector: string): Promise<string[]> {
  return (await lake.list(folderOf(connector))).map(({ path }) => path).filter((path) => path.endsWith('.json'))
}

/** The input whose table was reset. */
export async function readResetNotice(lake: Lake, path: string): Promise<string | undefined> {
  return (await NOTICE.read(lake, path))?.input
}

/** Fences whatever instances have read, for a command that keeps the rows. A delete that waits for its create still counts. */
export function restartKeepingRows({ keyChange, reset }: Ledger = {}, id: string): Ledger {
  return { reset: id, ...(keyChange && keyChange.reset === reset && { keyChange: { ...keyChange, reset: id } }) }
}
