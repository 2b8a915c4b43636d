// Usage: npm run bench -- [scenario ...] [--scale 0.1] [--json FILE]
// Each file in scenarios/ exports a function that takes { scale } and returns rows of figures.
import { readdirSync, writeFileSync } from 'node:fs'
import { availableParallelism, cpus } from 'node:os'
import { parseArgs } from 'node:util'
import { formatTable } from '#src/cli/output.js'

const options = { scale: { type: 'string', default: '1' }, json: { type: 'string' } }
const { values, positionals } = parseArgs({ options, allowPositionals: true })
const known = readdirSync(new URL('scenarios', import.meta.url)).map((file) => file.replace(/\.js$/, ''))
const unknown = positionals.filter((name) => !known.includes(name))
if (unknown.length) {
  console.error(`No scenario ${unknown.join(', ')}. There are: ${known.join(', ')}.`)
  process.exit(2)
}

const rounded = (value) => (typeof value === 'number' ? Number(value.toPrecision(value < 1000 ? 3 : 4)) : value)
const report = {
  machine: `${availableParallelism()} cores of ${cpus()[0].model}, Node ${process.version}`,
  scenarios: {},
}
console.log(report.machine)
for (const name of positionals.length ? positionals : known) {
  const { default: scenario } = await import(`./scenarios/${name}.js`)
  const rows = await scenario({ scale: Number(values.scale) })
  const columns = [...new Set(rows.flatMap(Object.keys))]
  report.scenarios[name] = rows.map((row) =>
    Object.fromEntries(Object.entries(row).map(([column, value]) => [column, rounded(value)])),
  )
  console.log(
    `\n${name}\n${formatTable(
      columns,
      report.scenarios[name].map((row) => columns.map((column) => row[column] ?? '')),
    )}`,
  )
  if (values.json) writeFileSync(values.json, `${JSON.stringify(report, null, 2)}\n`)
}
process.exit(0)
