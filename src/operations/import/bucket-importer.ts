import { CONTROL, type TableRows } from '../../core/batch.js'
import type { Checkpoint, Ledger } from '../../core/checkpoint.js'
import { OWN } from '../../core/column-names.js'
import { type Column, namesOf } from '../../core/column-types.js'
import type { OffsetSpan } from '../../core/source.js'
import { quoteName } from '../../core/sql.js'
import { query } from '../../duckdb/memory.js'
import { duckTypeName } from '../../duckdb/types.js'
import { RULES } from '../../modes/rules.js'
import { commitEdit } from '../shared/edits.js'
import type { Baseline } from '../shared/refold.js'
import { countOf, type RowSet, sameIn, type ScratchFolder } from '../shared/scratch-sql.js'
import { rangesOf, spansBetween } from '../shared/topic-scan.js'
import type { TopicTable } from '../shared/topic-table.js'
import { keysChangedIn } from './changed-keys.js'

/** They are listed in the statement that commits. */
const MAX_SKIPPED_ROWS = 5000
/** A commit that loads have beaten this often is too slow for them, and is cut in two. */
const MAX_ATTEMPTS = 4
const FEWEST_ROWS_TO_HALVE = 2000
const ROW_NUMBER = CONTROL.keyId.name

/** An imported row has no place in the topic and no time of change. In `history` it has always been there. */
const OWN_VALUES: Record<string, string> = {
  [OWN.deleted.name]: 'FALSE',
  [OWN.validFrom.name]: "'1970-01-01'",
  [OWN.op.name]: "'r'",
}

/** Another command, a truncate or a change of columns has made the import's plan void. */
export class Overtaken extends Error {}

/** Adds an export's rows to a table, a commit for each bucket, less the keys that loads change meanwhile. */
export class BucketImporter {
  imported = 0
  readonly #target: TopicTable
  readonly #folder: ScratchFolder
  readonly #export: { columns: Column[]; key: Column[]; rowBytes?: number }
  readonly #ledger: (checkpoint: Checkpoint) => Ledger
  /** Its checkpoint is the one up to which `#changed` is known. */
  #baseline: Baseline
  #changed: string | undefined

  constructor(
    target: TopicTable,
    baseline: Baseline,
    folder: ScratchFolder,
    exported: { columns: Column[]; key: Column[]; rowBytes?: number },
    ledger: (checkpoint: Checkpoint) => Ledger,
  ) {
    this.#target = target
    this.#baseline = baseline
    this.#folder = folder
    this.#export = exported
    this.#ledger = ledger
  }

  /** `rows` has no key that was taken when the import began. */
  async add(rows: string): Promise<void> {
    await this.#catchUp()
    const fresh = this.#changed ? `${rows} AS k ANTI JOIN ${this.#changed} AS c ON ${this.#isSameKey}` : rows
    const bucket = await this.#folder.save(`SELECT *, (row_number() OVER ())::INTEGER AS ${ROW_NUMBER} FROM ${fresh}`)
    const count = await countOf(bucket)
    if (!count || (await this.#commit(bucket, count))) return
    const all = `SELECT * EXCLUDE (${ROW_NUMBER}) FROM ${bucket}`
    await this.add(`(${all} WHERE ${ROW_NUMBER} % 2 = 1)`)
    await this.add(`(${all} WHERE ${ROW_NUMBER} % 2 = 0)`)
  }

  /** False if the bucket is too large to commit beside the loads. */
  async #commit(bucket: string, count: number): Promise<boolean> {
    const { loader } = this.#target
    const skipped = new Set<number>()
    let [attempts, isTooLarge] = [0, false]
    const collides = async (since: OffsetSpan[]): Promise<boolean> => {
      if (!this.#export.key.length) return false
      const changed = await this.#noteChanges(since)
      const found = `SELECT ${ROW_NUMBER} AS n FROM ${bucket} AS k SEMI JOIN ${changed} AS c ON ${this.#isSameKey}`
      for (const { n } of await query(`${found} LIMIT ${MAX_SKIPPED_ROWS + 1}`)) skipped.add(Number(n))
      isTooLarge = skipped.size > MAX_SKIPPED_ROWS || (++attempts > MAX_ATTEMPTS && count >= FEWEST_ROWS_TO_HALVE)
      return isTooLarge
    }
    const rows = { ...this.#tableRows({ relation: bucket, columns: this.#export.columns }), skipped }
    if (!(await commitEdit(this.#target, this.#baseline, this.#folder, { rows, collides, ledger: this.#ledger }))) {
      if (isTooLarge) return false
      throw new Overtaken()
    }
    this.imported += count - skipped.size
    // The commit may be known only from a later checkpoint, so the positions stay where they were seen.
    const { checkpoint } = this.#baseline
    const ledger = { ...checkpoint.ledger, amendment: loader.state.checkpoint!.ledger!.amendment }
    this.#baseline = { ...this.#baseline, checkpoint: { ...checkpoint, ledger } }
    return true
  }

  /** In `append`, whatever the table's mode: their keys have no rows to replace. */
  #tableRows({ relation, columns }: RowSet): TableRows {
    const own = [OWN.partition, OWN.offset, OWN.sourceTime, ...RULES[this.#baseline.checkpoint.owner.mode!].columns]
    const values = own.map(
      ({ name, type }) => `${OWN_VALUES[name] ?? 'NULL'}::${duckTypeName(type)} AS ${quoteName(name)}`,
    )
    return {
      mode: 'append',
      key: [],
      columns: [...columns, ...own],
      rows: async () => `SELECT *, ${values.join(', ')} FROM ${relation}`,
      rowBytes: this.#export.rowBytes,
    }
  }

  async #catchUp(): Promise<void> {
    const { checkpoint, columns } = await this.#target.loader.inspect()
    const before = this.#baseline.checkpoint
    if (!checkpoint || checkpoint.ledger?.amendment !== before.ledger?.amendment) throw new Overtaken()
    const since = spansBetween(before, checkpoint, await rangesOf(this.#target))
    this.#baseline = { checkpoint, columns }
    if (this.#export.key.length && since.some(({ from, until }) => from < until)) await this.#noteChanges(since)
  }

  /** Returns the keys that these records change. */
  async #noteChanges(spans: OffsetSpan[]): Promise<string> {
    const changed = await keysChangedIn(this.#target, this.#baseline, this.#folder, { key: this.#export.key, spans })
    if (!changed) throw new Overtaken()
    this.#changed = await this.#folder.save(`FROM ${changed} UNION FROM ${this.#changed ?? changed}`)
    return changed
  }

  get #isSameKey(): string {
    return sameIn(namesOf(this.#export.key), 'k', 'c')
  }
}
