import { copyOf, partOf } from '../../core/records.js'
import type { OffsetSpan, PartitionRange } from '../../core/source.js'
import type { StoredLetter } from '../../pipeline/dead-letters.js'
import { scan } from '../shared/topic-scan.js'
import type { TopicTable } from '../shared/topic-table.js'
import { placeOf } from './letters.js'

/** What the topic says of each letter. Where it still has the record, that replaces the stored copy. */
export async function lookUp(
  target: TopicTable,
  letters: StoredLetter[],
  loaded: OffsetSpan[],
  ranges: PartitionRange[],
): Promise<{ followed: Set<StoredLetter>; beforeTombstone: Set<StoredLetter> }> {
  const byPlace = new Map(letters.map((letter) => [placeOf(letter.partition, letter.offset), letter]))
  const [followed, beforeTombstone] = [new Set<StoredLetter>(), new Set<StoredLetter>()]
  for (const { partition, from } of loaded) {
    // Nothing is lost after a letter that only other letters part from the log's start.
    for (let offset = from - 1, letter; (letter = byPlace.get(placeOf(partition, offset))); offset--)
      followed.add(letter)
    const offsets = letters.flatMap((each) =>
      each.partition === partition && each.offset >= from - 1 ? each.offset : [],
    )
    const end = ranges.find((range) => range.partition === partition)?.end
    if (!offsets.length || end === undefined) continue
    const span = { partition, from: Math.max(from, offsets[0]!), until: Math.min(end, offsets.at(-1)! + 2) }
    for await (const run of scan(target, [span])) {
      for (let index = 0; index < run.count; index++) {
        const offset = run.offsets[index]!
        const [letter, previous] = [
          byPlace.get(placeOf(partition, offset)),
          byPlace.get(placeOf(partition, offset - 1)),
        ]
        if (!letter && !previous) continue
        const [key, value] = [partOf(run, index, 'keyStart'), partOf(run, index, 'valueStart')]
        if (!value && key && previous?.key?.equals(key) && !letter) beforeTombstone.add(previous)
        // Compaction removes a key's earlier records first, so what followed a record that is still there is too.
        if (letter)
          followed.add(
            Object.assign(letter, {
              key: key && Buffer.from(key),
              value: value && Buffer.from(value),
              headers: copyOf(run, index, 'headersStart') ?? undefined,
              isWithheld: undefined,
            }),
          )
      }
    }
  }
  return { followed, beforeTombstone }
}
