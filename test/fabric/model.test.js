import assert from 'node:assert/strict'
import { test } from 'node:test'
import { MODES } from '#src/core/table.js'
import { COLLATIONS, startFabric } from '../support/fabric/index.js'
import { checkAgainstModel } from '../support/model-check.js'

const SEEDS = Number(process.env.MODEL_SEEDS ?? 1)

for (const [index, mode] of MODES.entries()) {
  for (const [offset, collation] of Object.values(COLLATIONS).entries()) {
    test(`${mode} under ${collation}: the table equals the model`, async () => {
      for (let seed = 1; seed <= SEEDS; seed++) {
        const fabric = await startFabric({ collation })
        await checkAgainstModel({ seed: (seed * 2 + offset) * MODES.length + index, mode, settings: fabric.settings })
        assert.deepEqual(fabric.sqlErrors, [])
        fabric.close()
      }
    })
  }
}
