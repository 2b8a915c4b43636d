import type { Command } from 'commander'
import { redact } from '../../core/redaction.js'
import { planTables, type TablePlan } from '../../operations/plan/plan.js'
import { FILE } from '../arguments.js'
import { EXIT } from '../exit-status.js'
import { formatTable, printLine } from '../output.js'
import { openConnector } from '../session.js'

/** So that each table keeps to one line. */
const SHOWN_COLUMNS = 4

function rowOf({ input, table, mode, key, columns, excluded, included, hashed, problem }: TablePlan): string[] {
  const names = columns.map(({ name }) => name)
  const more = names.length > SHOWN_COLUMNS ? [`${names.length - SHOWN_COLUMNS} more`] : []
  const lists = [
    key ?? [],
    [...names.slice(0, SHOWN_COLUMNS), ...more],
    [...excluded, ...(included ? ['all but include'] : [])],
    hashed,
  ]
  return [input, problem ? `${table} (!)` : table, mode ?? '-', ...lists.map((list) => list.join(', ') || '-')]
}

function describe(plans: TablePlan[]): string {
  const overview = formatTable(['INPUT', 'TABLE', 'MODE', 'KEY', 'COLUMNS', 'LEFT OUT', 'HASHED'], plans.map(rowOf))
  const notes = plans.flatMap(({ input, problem, warning }) =>
    [problem, warning].flatMap((text) => (text ? [[input, text]] : [])),
  )
  return notes.length ? `${overview}\n\n${formatTable(['INPUT', 'WHAT IS WRONG'], notes)}` : overview
}

async function planCommand(file: string, { json = false }: { json?: boolean }): Promise<void> {
  const plans = await planTables(await openConnector(file))
  if (json) for (const plan of plans) await printLine(redact(JSON.stringify(plan)))
  else await printLine(plans.length ? redact(describe(plans)) : 'This connector has no tables yet.')
  if (plans.some(({ problem }) => problem)) process.exitCode = EXIT.failed
}

export function define(command: Command): void {
  command
    .argument(...FILE)
    .option('--json', "one JSON object on each line, with all of a table's columns")
    .action(planCommand)
}
