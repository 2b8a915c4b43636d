// Inputs that the main job was not tuned on.
import kafkajs from 'kafkajs'
import { COMPRESSES_ZSTD } from '../../test/support/kafka/compression.js'
import { figures, timeLoad, withTopic } from '../support/topics.js'
import { KINDS, ORDER_COLUMNS } from '../support/workload.js'

const kinds = Object.keys(KINDS).filter((kind) => kind !== 'document')
const wide = Object.fromEntries(
  Array.from({ length: 100 }, (_, index) => [`c${index}`, [kinds[index % kinds.length], 0.2]]),
)
const inBoth = (name, shape) => ['avro', 'json'].map((format) => [name, { ...shape, format }])

const SHAPES = [
  ...inBoth('12 columns', {}),
  ...inBoth('100 columns', { columns: wide, count: 1e5 }),
  ...inBoth('100 kB values', { columns: { body: ['document'] }, count: 5000 }),
  ...inBoth('non-ASCII text', { columns: { ...ORDER_COLUMNS, contact: ['prose'], referrer: ['prose', 0.5] } }),
  ['text keys', { key: 'text' }],
  ['composite keys', { key: 'composite' }],
  ['100 hot keys', { existing: 100, mix: [0, 1] }],
  ['1% bad records', { format: 'json', bad: 0.01 }],
  ...['GZIP', 'Snappy', 'LZ4', ...(COMPRESSES_ZSTD ? ['ZSTD'] : [])].map((codec) => [
    codec.toLowerCase(),
    { format: 'json', compression: kafkajs.CompressionTypes[codec] },
  ]),
]

export default async function shapes({ scale }) {
  const rows = []
  for (const [name, { format = 'avro', count: fullCount = 5e5, ...shape }] of SHAPES) {
    if (!name.includes(process.env.SHAPE ?? '')) continue
    const count = fullCount * scale
    const timing = await withTopic({ format, count, ...shape }, ({ settings, changes }) =>
      timeLoad(settings(), { rows: changes.rowsLeft(), accepted: [shape.bad ? 3 : 0] }),
    )
    rows.push({ shape: name, format, changes: count, ...figures(count, timing) })
  }
  return rows
}
