import { connectorFolder, type Lake } from '../../core/lake.js'
import { loadStartMs, newLoadId } from '../../core/load-id.js'
import { retry } from '../../core/retry.js'
import { parseStored } from '../../core/stored-format.js'
import type { Resources } from './topic-table.js'

const FORMAT = 1
const KEPT_MS = 7 * 86_400_000

const folderOf = (connector: string): string => `${connectorFolder(connector)}/resets`

/** Tells idle instances, which send no SQL, to read a table's checkpoint again. Only their promptness depends on it. */
export function announceReset({ connector, context, destination: { lake } }: Resources, input: string): Promise<void> {
  const content = Buffer.from(JSON.stringify({ format: FORMAT, input }))
  return retry(context, async () => {
    const nowMs = context.clock.nowMs()
    await lake.write(`${folderOf(connector.name)}/${newLoadId(nowMs)}.json`, content)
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
  const content = await lake.read(path)
  return content && parseStored<{ input: string }>('reset notice', content, FORMAT).input
}
