import { CONTROL, NO_TABLE_ROWS, type TableRows } from '../../core/batch.js'
import { OWN } from '../../core/column-names.js'
import { onceItWorks } from '../../core/once.js'
import { nameList, quoteName } from '../../core/sql.js'
import { RULES } from '../../modes/rules.js'
import { touchesKeys } from '../shared/edits.js'
import { countOf, PLACE, type RowSet, sameIn, shapedAs, unionOf } from '../shared/scratch-sql.js'
import { copyRowsWithKeys } from '../shared/table-rows.js'
import { readKeyHistory, refold, runsBackwards } from './key-history.js'
import { changesAsLoaded, changesOf, keyOf, type RepairInput, tailsOf, withKeyIn } from './letter-keys.js'
import { isAfter, lettersIn, refoldsOthers, type Repair } from './letters.js'
import { ruleOut } from './rule-out.js'

/** Where the source's clock was set back, a replay starts this much earlier. */
const CLOCK_STEP_MS = 60_000

/** An upsert of the rows that changed, each version being a row of its own. `filled` are the columns that records fill. */
async function difference(
  input: RepairInput,
  held: RowSet,
  refolded: RowSet,
  filled: Set<string>,
): Promise<{ batch: TableRows; written: string }> {
  const [key, rules] = [keyOf(input), RULES[input.baseline.checkpoint.owner.mode!]]
  // An adopted table's other columns are its user's to fill.
  const isOurs = (name: string): boolean =>
    !input.target.loader.settings.adopt || filled.has(name) || key.includes(name)
  const columns = unionOf(held.columns, refolded.columns).filter(
    ({ name }) => name !== OWN.loadedAt.name && isOurs(name),
  )
  const [before, after] = [shapedAs(held, columns), shapedAs(refolded, columns)]
  const identity = rules.keepsVersions ? [...key, ...PLACE] : key
  // A version goes if its record turns out to repeat a letter.
  const deletions = `UNION ALL SELECT b.*, TRUE FROM ${before} AS b ANTI JOIN ${after} AS a ON ${sameIn(identity, 'a', 'b')}`
  const written = await input.folder.save(
    `SELECT *, FALSE AS ${quoteName(CONTROL.removed.name)} FROM (FROM ${after} EXCEPT FROM ${before}) ${rules.removesRows || rules.keepsVersions ? deletions : ''}`,
  )
  if (!(await countOf(written))) return { batch: NO_TABLE_ROWS, written }
  const rows = async (): Promise<string> => `FROM ${written}`
  return { batch: { mode: 'upsert', key: identity, columns, rows }, written }
}

/**
 * Mends a keyed table as if its letters had been loaded in their turn. Applying one late would overwrite what came
 * after it, and dropping it would lose a version, or a TOAST value that later changes left out. So each letter's key
 * is folded again, from the letter to the checkpoint, and only the rows that come out otherwise are written.
 */
export async function planRepair(input: RepairInput, earlierMs = 0): Promise<Repair> {
  const { target, folder, baseline, columns, letters } = input
  const [key, { keepsVersions }] = [keyOf(input), RULES[baseline.checkpoint.owner.mode!]]
  const tails = await tailsOf(input, earlierMs)
  const asLoaded = onceItWorks(() => changesAsLoaded(input, tails))
  const all = await changesOf(input, letters)
  const keyColumns = columns.filter(({ name }) => key.includes(name))
  const others = letters.some(refoldsOthers) ? ` UNION ALL FROM ${(await asLoaded()).relation}` : ''
  const wanted = `(FROM ${all} WHERE _op IS DISTINCT FROM 't'${others})`
  const copy = await copyRowsWithKeys(target, baseline.columns, { relation: wanted, columns: keyColumns }, folder)
  const table = await folder.save(`FROM ${withKeyIn(input, wanted, shapedAs(copy, columns))}`)
  const outcomes = await ruleOut(input, { changes: all, table, asLoaded })

  const active = letters.filter((letter) => !outcomes.has(letter))
  const changes = outcomes.size ? await changesOf(input, active) : all
  const keys = await folder.save(`SELECT DISTINCT ${nameList(key)} FROM (FROM ${changes} WHERE _op IS NULL${others})`)
  const history = await readKeyHistory(input, { keys, active, tails })
  const held = { relation: withKeyIn(input, keys, table), columns }
  if (keepsVersions && !earlierMs && (await runsBackwards(input, history, held.relation)))
    return planRepair(input, CLOCK_STEP_MS)
  const relation = `(SELECT h.* FROM ${history.changes.relation} AS h ANTI JOIN ${all} AS l ON ${sameIn(PLACE, 'h', 'l')})`
  const someLoaded = { ...history.changes, relation }
  const refolded = await refold(input, history, { table: held.relation, someLoaded, asLoaded })
  const { batch, written } = await difference(input, held, refolded, history.filled)

  const isOvertaken = `EXISTS (FROM (FROM ${history.changes.relation} UNION ALL FROM ${changes}) AS n
    WHERE ${sameIn(key, 'n', 'l')} AND ${isAfter('n', 'l')})`
  const shown = `${withKeyIn(input, written, changes)} AS l ${keepsVersions ? '' : `WHERE NOT ${isOvertaken}`}`
  for (const letter of active) outcomes.set(letter, 'superseded')
  for (const letter of await lettersIn(shown, active)) outcomes.set(letter, 'replayed')
  // Later changes leave closed versions alone, but start no sooner than one that is about to go has ended.
  const open = keepsVersions ? `(FROM ${written} WHERE _valid_to IS NULL OR ${CONTROL.removed.name})` : written
  return { outcomes, batch, collides: (since) => touchesKeys(target, baseline, folder, { keys: open, columns }, since) }
}
