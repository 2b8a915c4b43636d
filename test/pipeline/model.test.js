import { test } from 'node:test'
import { MODES } from '#src/core/table.js'
import { checkAgainstModel } from '../support/model-check.js'

const SEEDS = Number(process.env.MODEL_SEEDS ?? 6)

for (const [index, mode] of MODES.entries()) {
  test(`${mode}: the table equals the model wherever batches are cut`, async () => {
    for (let seed = 1; seed <= SEEDS; seed++) await checkAgainstModel({ seed: seed * MODES.length + index, mode })
  })
}
