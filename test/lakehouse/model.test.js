import { test } from 'node:test'
import { MODES } from '#src/core/table.js'
import { checkAgainstModel } from '../support/model-check.js'

const SEEDS = Number(process.env.MODEL_SEEDS ?? 1)

for (const [index, mode] of MODES.entries()) {
  for (const deletionVectors of mode === 'append' ? [true] : [true, false]) {
    test(`${mode}, ${deletionVectors ? 'with' : 'without'} vectors: a Delta table equals the model`, async () => {
      const settings = { destination: { type: 'lakehouse', path: 'data', deletionVectors } }
      for (let seed = 1; seed <= SEEDS; seed++)
        await checkAgainstModel({ seed: seed * 8 + index * 2 + Number(deletionVectors), mode, settings })
    })
  }
}
