import { readFile } from 'node:fs/promises'
import { fileURLToPath } from 'node:url'
import { format, resolveConfig } from 'prettier'
import { METRICS } from '#src/metrics/catalog.js'
import { buildDashboard } from './dashboard.js'

const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url))

function metricsTable() {
  const rows = Object.values(METRICS).map(
    ({ name, type, labels, help }) => `| \`${name}\` | ${type} | ${labels.join(', ')} | ${help} |\n`,
  )
  return `| Metric | Type | Labels | Meaning |\n|---|---|---|---|\n${rows.join('')}`
}

/** What the files that come from the catalog of metrics should hold, by path. */
export async function generatedFiles() {
  const [dashboard, manual] = [pathOf('../dashboards/onelake-sync.json'), pathOf('../../docs/operating.md')]
  const style = { ...(await resolveConfig(dashboard)), filepath: dashboard }
  return new Map([
    [dashboard, await format(JSON.stringify(buildDashboard()), style)],
    [manual, (await readFile(manual, 'utf8')).replace(/^\| Metric \|.*\n(\|.*\n)+/m, metricsTable)],
  ])
}
