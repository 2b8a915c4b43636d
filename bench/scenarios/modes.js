// Each table mode on one topic.
import { MODES } from '#src/core/table.js'
import { figures, medianRun, timeLoad, withTopic } from '../support/topics.js'

export default function modes({ scale }) {
  const count = 1e6 * scale
  return withTopic({ count }, async ({ settings }) => {
    const runs = MODES.map(() => [])
    for (let round = 0; round < 3; round++)
      for (const [index, mode] of MODES.entries()) runs[index].push(await timeLoad(settings({ mode })))
    const medians = runs.map(medianRun)
    return MODES.map((mode, index) => ({
      mode,
      ...figures(count, medians[index]),
      'of upsert': medians[0].seconds / medians[index].seconds,
    }))
  })
}
