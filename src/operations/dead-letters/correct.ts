import type { Services } from '../../connector/services.js'
import type { DeadLetter } from '../../core/batch.js'
import { SyncError } from '../../core/errors.js'
import { packRun } from '../../core/records.js'
import { retry } from '../../core/retry.js'
import { protectsValues } from '../../core/shaping.js'
import type { StoredLetter } from '../../pipeline/dead-letters.js'
import { isFormerLetter } from '../shared/former-topic.js'
import { type Baseline, type DecodeOptions, readBatches } from '../shared/refold.js'
import { withResources } from '../shared/resources.js'
import { findInput, type TopicTable, topicTableOf } from '../shared/topic-table.js'

export interface Correction {
  partition?: number
  offset: number
  /** Each takes the place of the record's own. */
  key?: Buffer
  value?: Buffer
  dryRun?: boolean
}

async function findLetter(
  { loader }: TopicTable,
  { checkpoint }: Baseline,
  { partition, offset }: Correction,
): Promise<StoredLetter> {
  const found: StoredLetter[] = []
  for await (const letter of loader.deadLetters(checkpoint)) {
    const isThere = letter.offset === offset && letter.partition === (partition ?? letter.partition)
    if (isThere && !letter.settled && !isFormerLetter(checkpoint, letter)) found.push(letter)
  }
  if (found.length === 1) return found[0]!
  if (found.length)
    throw new SyncError(
      'USAGE',
      `${loader.name} has dead letters at offset ${offset} of several partitions. Add --partition.`,
    )
  throw new SyncError(
    'FAILED',
    `${loader.name} has no dead letter at offset ${offset} of its topic. See onelake-sync dead-letters list.`,
  )
}

async function checkReadable(target: TopicTable, baseline: Baseline, letter: DeadLetter): Promise<void> {
  const runs = [packRun(letter.partition, letter.offset, [letter])]
  let reason: string | undefined
  const onRecord: DecodeOptions['onRecord'] = (_partition, _offset, result) =>
    void (reason = result.kind === 'dead-letter' ? result.reason : undefined)
  for await (const _ of readBatches(target, baseline, { runs }, { onRecord }));
  if (reason)
    throw new SyncError('FAILED', `The corrected record cannot be read either: ${reason}. Nothing was changed.`)
}

/** Puts other bytes in a dead letter. From then on replay and verify read them in place of the topic's. */
export function correctLetter(services: Services, name: string, correction: Correction): Promise<{ table: string }> {
  return withResources(services, async (resources) => {
    const target = topicTableOf(resources, await findInput(resources, name))
    const { context, loader } = target
    const { checkpoint, columns } = await loader.inspectOwn()
    if (!checkpoint)
      throw new SyncError('FAILED', `Nothing has been loaded into ${loader.name}, so it has no dead letters.`)
    if (protectsValues(loader.settings) || checkpoint.ledger?.erased)
      throw new SyncError(
        'FAILED',
        `${loader.name} leaves out, hashes or has erased values, so no whole record may be kept for it. Send the corrected change through the topic, and discard the letter.`,
      )
    const { storedAtMicros: _, ...stored } = await retry(context, () => findLetter(target, { checkpoint }, correction))
    const { key = stored.key, value = stored.value } = correction
    const letter: DeadLetter = {
      ...stored,
      key,
      value,
      isWithheld: undefined,
      isCorrected: true,
      reason: 'it was corrected, and waits for a replay',
    }
    await checkReadable(target, { checkpoint, columns }, letter)
    if (correction.dryRun) return { table: loader.name }
    const outcome = await loader.amend({
      deadLetters: [letter],
      revise: async ({ checkpoint: now }) =>
        now && now.ledger?.amendment === checkpoint.ledger?.amendment ? {} : undefined,
    })
    if (outcome === 'applied') return { table: loader.name }
    throw new SyncError(
      'FAILED',
      `Another command changed ${loader.name} meanwhile, so the letter was not corrected. Try again.`,
    )
  })
}
