import type { Command } from 'commander'
import { loadConnector } from '../../config/load.js'
import { counted, formatCount } from '../../core/wording.js'
import { connectorStatus } from '../../operations/status/status.js'
import { SyncError } from '../../core/errors.js'
import { redact } from '../../core/redaction.js'
import type { TableStatus } from '../../operations/status/table-status.js'
import { FILE } from '../arguments.js'
import { EXIT } from '../exit-status.js'
import { formatTable, printLine } from '../output.js'
import { servicesFor } from '../session.js'

/** Whoever asks is waiting, and an outage is itself the answer. */
const PATIENCE_MS = 2000
const UNITS = { d: 86_400, h: 3600, m: 60 }

function formatAge(seconds: number): string {
  const [unit, size] = Object.entries(UNITS).find(([, each]) => seconds >= 2 * each) ?? ['s', 1]
  return `${Math.max(0, Math.floor(seconds / size))}${unit}`
}

function formatLag({ lagRecords, lagPeriods }: TableStatus): string {
  if (lagPeriods !== null) return counted(lagPeriods, 'period')
  return lagRecords === null ? '-' : formatCount(lagRecords)
}

function rowOf(status: TableStatus): string[] {
  const { table, input, mode, state, reason, lagSeconds, lastLoad, deadLetters } = status
  const age = lastLoad && formatAge((Date.now() - Date.parse(lastLoad)) / 1000)
  return [
    table,
    input,
    mode ?? '-',
    reason ? `${state} (${reason})` : state,
    formatLag(status),
    lagSeconds === null ? '-' : formatAge(lagSeconds),
    lastLoad ? `${lastLoad.replace(/\.\d+/, '')} (${age} ago)` : state === 'unknown' ? '-' : 'never',
    deadLetters === null ? '-' : formatCount(deadLetters),
  ]
}

function describe(tables: TableStatus[]): string {
  const header = ['TABLE', 'INPUT', 'MODE', 'STATE', 'LAG', 'BEHIND BY', 'LAST LOAD', 'DEAD LETTERS']
  const reasons = tables.flatMap(({ table, message, warnings }) =>
    [...(message ? [message] : []), ...warnings].map((text) => [table, text]),
  )
  const overview = formatTable(header, tables.map(rowOf))
  return reasons.length ? `${overview}\n\n${formatTable(['TABLE', 'WHY'], reasons)}` : overview
}

async function statusCommand(file: string, { json = false }: { json?: boolean }): Promise<void> {
  const connector = await loadConnector(file)
  const giveUpAfter = Math.min(connector.giveUpAfter, PATIENCE_MS)
  const services = await servicesFor({ ...connector, giveUpAfter }, { logLevel: 'error' })
  const { tables, problems } = await connectorStatus(services)
  if (json) for (const table of tables) await printLine(redact(JSON.stringify(table)))
  else if (tables.length) await printLine(redact(describe(tables)))
  else if (!problems.length) await printLine('This connector has no tables yet.')
  if (problems.length) throw new SyncError('FAILED', problems.join('\n'))
  if (tables.some(({ state }) => state === 'unknown')) process.exitCode = EXIT.failed
}

export function define(command: Command): void {
  command
    .argument(...FILE)
    .option('--json', 'one JSON object on each line, for each table')
    .action(statusCommand)
}
