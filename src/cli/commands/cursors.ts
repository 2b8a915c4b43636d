import type { Command } from 'commander'
import { withReader } from '../../connector/reading.js'
import { SyncError } from '../../core/errors.js'
import { describeCursor, type CursorPosition } from '../../read/cursors/cursor-store.js'
import { FILE } from '../arguments.js'
import { formatTable, printLine } from '../output.js'
import { openConnector } from '../session.js'

function markText({ mark, unit }: CursorPosition): string | null {
  if (mark === undefined) return null
  const ms = unit === 'millis' ? mark : Math.floor(mark / 1000)
  const micros = unit === 'millis' ? '' : String(mark - ms * 1000).padStart(3, '0')
  return new Date(ms).toJSON()?.replace('Z', `${micros}Z`) ?? String(mark)
}

async function listCommand(file: string, { json = false }: { json?: boolean }): Promise<void> {
  const states = await withReader(await openConnector(file), ({ cursors }) => cursors.list())
  const rows = states.map(({ name, sync = null, updatedMs, position }) => ({
    name,
    sync,
    ...(position.by === 'cursor'
      ? { table: position.table, column: position.column, mark: markText(position) }
      : { table: null, column: null, mark: 'by difference' }),
    advancedAt: new Date(updatedMs).toISOString(),
  }))
  const cells = rows.map((row) => Object.values(row).map((cell) => cell ?? '-'))
  if (json) for (const row of rows) await printLine(JSON.stringify(row))
  else if (!rows.length) await printLine('No cursors.')
  else await printLine(formatTable(['NAME', 'SYNC', 'TABLE', 'COLUMN', 'MARK', 'ADVANCED'], cells))
}

async function resetCommand(
  file: string,
  name: string | undefined,
  { sync, all = false }: { sync?: string; all?: boolean },
): Promise<void> {
  if (all === Boolean(name ?? sync))
    throw new SyncError('USAGE', "Say which cursors to reset: a cursor's name, --sync SYNC, both, or else --all.")
  await withReader(await openConnector(file), async ({ cursors }) => {
    const known = await cursors.list()
    const chosen = known.filter((each) => all || (each.sync === sync && each.name === (name ?? each.name)))
    if (!chosen.length && !all) {
      const others = known.map(describeCursor).join(', ') || 'none'
      throw new SyncError('USAGE', `No such cursor has a mark. Those that have: ${others}.`)
    }
    for (const cursor of chosen) {
      await cursors.reset(cursor)
      await printLine(`Reset ${describeCursor(cursor)}. Its next run reads everything.`)
    }
  })
}

export function define(command: Command): void {
  command
    .command('list')
    .description('show where each cursor stands')
    .argument(...FILE)
    .option('--json', 'one JSON object on each line')
    .action(listCommand)
  command
    .command('reset')
    .description('rewind cursors, so that their next run reads everything')
    .argument(...FILE)
    .argument('[name]', 'the name given to is_new')
    .option('--sync <sync>', "a sync's cursors, in place of those of read")
    .option('--all', 'every cursor of the connector')
    .action(resetCommand)
}
