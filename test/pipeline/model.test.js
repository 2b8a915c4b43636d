import { test } from 'node:test'
import { MODES } from '#src/core/table.js'
import { checkAgainstModel, FORMATS } from '../support/model-check.js'

const SEEDS = Number(process.env.MODEL_SEEDS ?? 2)

for (const [index, mode] of MODES.entries()) {
  for (const [offset, format] of FORMATS.entries()) {
    test(`${mode}, ${format}: the table equals the model wherever batches are cut`, async () => {
      for (let seed = 1; seed <= SEEDS; seed++)
        await checkAgainstModel({ seed: (seed * FORMATS.length + offset) * MODES.length + index, mode, format })
    })
  }

  // Small batches never grow a buffer, nor fill one of DuckDB's data chunks.
  test(`${mode}: so it does with batches of thousands of rows`, async () => {
    const format = index % 2 ? 'json' : 'avro'
    await checkAgainstModel({ seed: index, mode, format, count: 12_000, keys: 6000, truncates: false })
  })
}
