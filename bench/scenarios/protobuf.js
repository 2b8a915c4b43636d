// The same changes as Avro and as Protobuf, loaded in turns so that both meet the same machine.
import { figures, medianRun, timeLoad, withTopic } from '../support/topics.js'

export default function protobuf({ scale }) {
  const count = 1e6 * scale
  return withTopic({ format: 'avro', count }, (avro) =>
    withTopic({ format: 'protobuf', count }, async (other) => {
      const runs = [[], []]
      for (let turn = 0; turn < 3; turn++)
        for (const [index, { settings, changes }] of [avro, other].entries())
          runs[index].push(await timeLoad(settings(), { rows: changes.rowsLeft() }))
      const medians = runs.map(medianRun)
      return ['avro', 'protobuf'].map((format, index) => ({
        format,
        ...figures(count, medians[index]),
        'x Avro': medians[0].seconds / medians[index].seconds,
      }))
    }),
  )
}
