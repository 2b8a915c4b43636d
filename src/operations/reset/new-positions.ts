import { type Checkpoint, type Ledger, type Position, positionOf, type Span } from '../../core/checkpoint.js'
import { SNAPSHOT_AFTER_GAP } from '../../core/source-snapshot.js'
import type { PartitionRange } from '../../core/source.js'
import { lastingNote } from '../shared/topic-scan.js'
import type { TopicTable } from '../shared/topic-table.js'

/** Where a reset puts a table, given the checkpoint that it will follow. */
export type Plan = (checkpoint: Checkpoint | undefined, atMicros: number) => { spans: Span[]; ledger?: Ledger }

/** Forgets every stream but those in `positions`. */
export function spansTo(checkpoint: Checkpoint | undefined, positions: Map<string, Position>): Span[] {
  return [...new Set([...Object.keys(checkpoint?.positions ?? {}), ...positions.keys()])].map((stream) => ({
    stream,
    from: positionOf(checkpoint?.positions, stream)?.at,
    to: positions.get(stream),
  }))
}

/** Places each partition at `starts`, or with none at the start of its log, wherever that is by then. */
export function restartAt(starts: Map<number, number> | undefined, ledger: (atMicros: number) => Ledger): Plan {
  const entries = [...(starts ?? [])]
  const positions = new Map(entries.map(([partition, offset]) => [String(partition), { at: String(offset) }]))
  return (checkpoint, atMicros) => ({
    spans: spansTo(checkpoint, positions),
    ledger: {
      starts: Object.fromEntries(entries),
      formerTopicUntilMicros: undefined,
      edits: undefined,
      modeSince: undefined,
      snapshot: starts && SNAPSHOT_AFTER_GAP,
      ...ledger(atMicros),
    },
  })
}

/** The new topic carries the same records, so what was learnt of the old one still holds. */
export function withNotes(plan: Plan): Plan {
  return (checkpoint, atMicros) => {
    const { spans, ledger } = plan(checkpoint, atMicros)
    const noteOf = (stream: string): Position['note'] =>
      lastingNote(positionOf(checkpoint?.positions, stream), 'repeats')
    return {
      ledger,
      spans: spans.map((span) => ({ ...span, to: span.to && { ...span.to, note: noteOf(span.stream) } })),
    }
  }
}

/** Never moves a partition back, which would apply its records twice. */
export function skipTo(starts: Map<number, number>): Plan {
  return (checkpoint) => {
    const spans = [...starts].flatMap(([partition, offset]): Span[] => {
      const position = positionOf(checkpoint?.positions, String(partition))
      const to = { at: String(offset), note: lastingNote(position, 'withdrawals') }
      return Number(position?.at ?? 0) <= offset ? [{ stream: String(partition), from: position?.at, to }] : []
    })
    const moved = Object.fromEntries(spans.map(({ stream, to }) => [stream, Number(to!.at)]))
    return {
      spans,
      ledger: {
        starts: { ...checkpoint?.ledger?.starts, ...moved },
        ...(spans.length && { snapshot: SNAPSHOT_AFTER_GAP }),
      },
    }
  }
}

/** The positions after which compaction may have removed deletes. Placed there anew, a partition has no last record to stop at. */
export async function beforeLostDeletes(
  { log, topic }: TopicTable,
  checkpoint: Checkpoint | undefined,
  ranges: PartitionRange[],
): Promise<Map<number, number>> {
  const offsets = new Map<number, number>()
  for (const range of ranges) {
    const { at, last } = checkpoint?.positions[range.partition] ?? {}
    const next = Number(at)
    if (next >= range.start && (await log.mayHaveLostDeletes?.(topic, range, { next, last })))
      offsets.set(range.partition, next)
  }
  return offsets
}
