import type { Revision } from '../../core/batch.js'
import { type Ledger, offsetsOf, type TableState } from '../../core/checkpoint.js'
import { OWN } from '../../core/column-names.js'
import { ColumnRules } from '../../core/column-rules.js'
import { SyncError } from '../../core/errors.js'
import { retry } from '../../core/retry.js'
import type { TableLoader } from '../../pipeline/table-loader.js'
import { currentShaping } from '../../shaping/applied-shaping.js'
import { withFormerMark } from '../shared/former-topic.js'
import { restartKeepingRows } from '../shared/reset-notices.js'
import { type RowSet, ScratchFolder } from '../shared/scratch-sql.js'
import { copyTable } from '../shared/table-rows.js'
import type { Resources } from '../shared/topic-table.js'
import type { SettingChanges, StoredState } from './differences.js'
import { inMode, whyUnfoldable } from './other-mode.js'
import { protectedRows } from './protected-rows.js'

/** One input's stored table, and the one that it is to become. They are the same unless it is renamed. */
export interface Alteration {
  from: TableLoader
  to: TableLoader
  state: StoredState
  differences: SettingChanges
}

/** The rows get a new `_loaded_at`, which was all that told those of a replaced topic. So they lose their offsets. */
function withoutFormerPlaces(table: RowSet, { checkpoint }: StoredState): RowSet {
  if (checkpoint.ledger?.formerTopicUntilMicros === undefined) return table
  const offset = `CASE WHEN NOT _sync_former THEN _offset END AS ${OWN.offset.name}`
  return {
    ...table,
    relation: `(SELECT * EXCLUDE (_sync_former) REPLACE (${offset}) FROM ${withFormerMark(checkpoint, table.relation)})`,
  }
}

/** Throws what `rewrite` would, before anything is changed. */
export async function checkRewrite(
  resources: Resources,
  { from, state, differences: { becomes } }: Alteration,
): Promise<void> {
  const foreign = state.columns.find(({ type }) => type.kind === 'other')
  let cause = foreign && `Its column ${foreign.name} has a type that onelake-sync cannot copy`
  if (!cause && becomes && state.checkpoint.owner.mode === 'append')
    cause = await ScratchFolder.use(async (folder) =>
      whyUnfoldable(await copyTable(resources, from.settings, state.columns, folder), becomes.key),
    )
  if (cause)
    throw new SyncError(
      'FAILED',
      `${from.name} cannot be altered. ${cause}. Set the file back, or run onelake-sync reset FILE ${from.name} to load it again.`,
    )
}

async function ledgerAfter(
  { from, to, state, differences }: Alteration,
  id: string,
  atMicros: number,
): Promise<Ledger> {
  const { ledger = {}, owner } = state.checkpoint
  const { becomes, removed } = differences
  const leavesUnplaced =
    ledger.formerTopicUntilMicros !== undefined ||
    (becomes && (becomes.mode === 'append' || owner.mode === 'soft-delete'))
  // A column that is dropped here has shown its name to be spelt right, even if no later record has it.
  const rules = new ColumnRules(to.settings)
  for (const name of removed) rules.isColumnLeftOut(name)
  const shaping = await currentShaping(to.settings, state)
  return {
    ...ledger,
    shaping: shaping && { ...shaping, seen: [...new Set([...shaping.seen, ...rules.seen])] },
    // What an instance has read for the old table must not be loaded into the new one.
    ...restartKeepingRows(ledger, id),
    altering: {
      columns: [...removed, ...differences.protected],
      removed,
      isRewritten: true,
      keepsPause: ledger.altering?.keepsPause,
    },
    edits: ledger.edits?.map((edit) => ({ ...edit, atMicros })),
    ...(becomes && { modeSince: Object.fromEntries(offsetsOf(state.checkpoint)) }),
    ...(leavesUnplaced && { hasUnplacedRows: true }),
    ...(from !== to && {
      formerNames: [...(ledger.formerNames ?? []), { connector: owner.connector, table: from.settings.table }],
    }),
  }
}

/** Writes every row of a paused table anew, with its positions, in one commit. False if another command came between. */
export function rewrite(resources: Resources, alteration: Alteration): Promise<boolean> {
  const { from, to, state, differences } = alteration
  const { becomes } = differences
  const { checkpoint } = state

  async function revise(now: TableState, id: string, atMicros: number): Promise<Revision | undefined> {
    const source = from === to ? now : await from.inspect()
    // Widening a column that is to be hashed moves the version, but only a command or a load changes these.
    const facts = ({ checkpoint: each }: TableState): string =>
      JSON.stringify([each?.ledger?.amendment, each?.positions])
    if (facts(source) !== facts(state)) return undefined
    const spans = Object.entries(checkpoint.positions).map(([stream, to]) => ({ stream, from: undefined, to }))
    return { owner: { ...checkpoint.owner, ...becomes }, spans, ledger: await ledgerAfter(alteration, id, atMicros) }
  }

  return ScratchFolder.use(async (folder) => {
    const stored = withoutFormerPlaces(await copyTable(resources, from.settings, state.columns, folder), state)
    const table = becomes ? inMode(stored, checkpoint, becomes) : stored
    const rows = await protectedRows(table, differences, to.settings, checkpoint.ledger?.shaping)
    if (from !== to) await retry(resources.context, () => from.journal().copyTo(to.journal()))
    return (await to.amend({ ...rows, emptiesTable: true, keepsDeadLetters: true, revise })) === 'applied'
  })
}
