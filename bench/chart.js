// Draws the main job's figures. Usage: npm run bench -- main-job --json FILE && node bench/chart.js FILE > docs/speed.svg
import { readFileSync } from 'node:fs'
import { formatCount } from '#src/core/wording.js'

const { machine, scenarios } = JSON.parse(readFileSync(process.argv[2], 'utf8'))
const rows = scenarios['main-job']
const fastest = Math.max(...rows.map((row) => row['changes/s']))
const [LEFT, BAR_WIDTH, BAR_HEIGHT, TOP] = [110, 360, 18, 34]

const bars = rows.map((row, index) => {
  const isOurs = row.program === 'onelake-sync'
  const y = TOP + index * (BAR_HEIGHT + 2) + Math.floor(index / 2) * 12
  const width = Math.round((BAR_WIDTH * row['changes/s']) / fastest)
  return [
    isOurs ? `<text x="${LEFT - 10}" y="${y + 24}" text-anchor="end">${row.format}</text>` : '',
    `<rect x="${LEFT}" y="${y}" width="${width}" height="${BAR_HEIGHT}" fill="${isOurs ? '#117865' : '#a8b0b8'}"/>`,
    `<text x="${LEFT + width + 6}" y="${y + 14}">${formatCount(row['changes/s'])} ${row.program}</text>`,
  ].join('')
})
const height = TOP + rows.length * (BAR_HEIGHT + 8)
console.log(`<svg xmlns="http://www.w3.org/2000/svg" width="640" height="${height}" font-family="sans-serif" font-size="13" fill="#1f2328">
<rect width="100%" height="100%" fill="#fff"/>
<text x="12" y="20" font-weight="bold">Changes a second, Kafka to merged table (${machine})</text>
${bars.join('\n')}
</svg>`)
