import pLimit from 'p-limit'
import { tableSettings } from '../../config/table-settings.js'
import type { Destination } from '../../core/destination.js'
import { SyncError } from '../../core/errors.js'
import { firstBatch, topicsToLoad } from '../dry-run/topics.js'
import type { Services } from '../services.js'

const SAMPLE_RECORDS = 100
const TOPICS_AT_ONCE = 8

/** Decodes the records that each table would load next, since only they show a wrong format, key or mode. */
export async function checkRecords(services: Services, destination: Destination): Promise<string> {
  const log = await services.recordLog()
  async function sample(topic: string): Promise<number> {
    const settings = { ...tableSettings(services.connector, topic), maxRecords: SAMPLE_RECORDS }
    const { state, batch } = await firstBatch(services, destination, log, settings)
    if (!batch) return 0
    if (batch.mode) destination.checkMode?.(batch.mode, settings)
    const [letter] = batch.deadLetters
    // A table that has loaded before has shown its settings to be right.
    if (!letter || batch.tally.applied || state.checkpoint) return batch.tally.applied
    const first = `The first, at partition ${letter.partition} offset ${letter.offset}: ${letter.reason}.`
    throw new SyncError('FAILED', `No record of ${topic} can be read. ${first}`)
  }
  try {
    const counts = await pLimit(TOPICS_AT_ONCE).map(await topicsToLoad(services, log), sample)
    const total = counts.reduce((sum, count) => sum + count, 0)
    return total ? `decoded ${total}; none was loaded` : 'no change is waiting'
  } finally {
    await log.close()
  }
}
