import { type Checkpoint, positionOf } from '../../core/checkpoint.js'
import type { ErrorCode } from '../../core/errors.js'
import { shortHash } from '../../core/hash.js'
import { connectorFolder, type Lake, pathSegment } from '../../core/lake.js'
import { StoredFormat } from '../../core/stored-format.js'

const STOP_NOTE = new StoredFormat<StopNote>('note of a stopped table')

/** Why an instance stopped a table, left in the lake for `status`. */
export interface StopNote {
  code: ErrorCode
  message: string
  stoppedAtMs: number
  /** In a note of a release that could split a topic: the instance's partitions, if others had the rest. */
  share?: string[]
  /** `progressOf` the checkpoint then. Absent if it could not be read. */
  progress?: string
}

const pathOf = (connector: string, table: string): string =>
  `${connectorFolder(connector)}/stops/${pathSegment(table)}.json`

export const writeStopNote = (lake: Lake, connector: string, table: string, note: StopNote): Promise<void> =>
  STOP_NOTE.write(lake, pathOf(connector, table), note)

export const readStopNote = (lake: Lake, connector: string, table: string): Promise<StopNote | undefined> =>
  STOP_NOTE.read(lake, pathOf(connector, table))

export async function removeStopNote(lake: Lake, connector: string, table: string): Promise<void> {
  if (await readStopNote(lake, connector, table)) await lake.remove(pathOf(connector, table))
}

/** Changes with a reset or a load of these streams, and not with a replay or a load of other streams. */
export function progressOf(checkpoint: Checkpoint | undefined, share?: string[]): string {
  const streams = share ?? Object.keys(checkpoint?.positions ?? {}).sort()
  const positions = streams.map((stream) => [stream, positionOf(checkpoint?.positions, stream)?.at])
  return shortHash(JSON.stringify([checkpoint?.ledger?.reset, positions]))
}

/** A note lapses by itself, so nobody who moves the table on has to know of it. */
export function stillHolds({ share, progress, stoppedAtMs }: StopNote, checkpoint: Checkpoint | undefined): boolean {
  if (!checkpoint) return true
  return progress ? progress === progressOf(checkpoint, share) : checkpoint.loadedAtMicros <= stoppedAtMs * 1000
}
