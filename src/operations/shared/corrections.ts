import type { DeadLetter } from '../../core/batch.js'
import type { Checkpoint } from '../../core/checkpoint.js'
import { packRun, type RecordRun, sliceRun } from '../../core/records.js'
import { retry } from '../../core/retry.js'
import { isFormerLetter } from './former-topic.js'
import type { TopicTable } from './topic-table.js'

/** The table, with its corrected dead letters to be read in place of the topic's records. */
export function withCorrections(target: TopicTable, checkpoint: Checkpoint): Promise<TopicTable> {
  return retry(target.context, async () => {
    const corrections: DeadLetter[] = []
    for await (const letter of target.loader.deadLetters(checkpoint))
      if (letter.isCorrected && !letter.isWithheld && !isFormerLetter(checkpoint, letter)) corrections.push(letter)
    return { ...target, corrections: corrections.sort((a, b) => a.offset - b.offset) }
  })
}

/** The run, in parts if it has a corrected record. */
export function* corrected(run: RecordRun, corrections: DeadLetter[] = []): Generator<RecordRun> {
  let rest = run
  for (const letter of corrections) {
    const { partition, offset } = letter
    if (partition !== run.partition || offset >= rest.next || !rest.offsets.subarray(0, rest.count).includes(offset))
      continue
    if (rest.offsets[0]! < offset) yield sliceRun(rest, rest.from, offset)
    yield packRun(partition, rest.offsets[0]! < offset ? offset : rest.from, [letter])
    rest = sliceRun(rest, offset + 1)
  }
  if (rest === run || rest.next > rest.from!) yield rest
}
