import { offsetsOf } from '../../core/checkpoint.js'
import { OWN } from '../../core/column-names.js'
import { quoteName, quoteText } from '../../core/sql.js'
import { query } from '../../duckdb/memory.js'
import { readBatches, type Baseline } from '../shared/refold.js'
import { countOf, type ScratchFolder } from '../shared/scratch-sql.js'
import { rangesOf } from '../shared/topic-scan.js'
import type { TopicTable } from '../shared/topic-table.js'
import { type Example, EXAMPLES } from '../verify/findings.js'
import { Spool } from '../verify/spool.js'
import type { Differences } from './differences.js'

interface DifferenceDependencies {
  target: TopicTable
  /** From before either side was read. */
  baseline: Baseline
  folder: ScratchFolder
  /** The database's time when its last row had been read. */
  readAtMicros: number
}

/** The differences that no record after the checkpoint explains, whether the table has taken that record meanwhile or not. */
export class OpenDifferences {
  /** A relation, as `Differences.find` gives it. Where there is no key, there are only counts. */
  rows = ''
  /** By finding. */
  counts: Record<string, number> = {}
  examples: Example[] = []
  readonly #differences: Differences
  readonly #deps: DifferenceDependencies
  /** By partition, the offset up to which the topic has been looked at. */
  readonly #next: Map<number, number>

  static async find(differences: Differences, deps: DifferenceDependencies): Promise<OpenDifferences> {
    const open = new OpenDifferences(differences, deps)
    if (differences.key.length) await open.#keep(await differences.find(deps.folder))
    else open.counts = await differences.counts()
    return open
  }

  private constructor(differences: Differences, deps: DifferenceDependencies) {
    this.#differences = differences
    this.#deps = deps
    this.#next = offsetsOf(deps.baseline.checkpoint)
  }

  get total(): number {
    return Object.values(this.counts).reduce((sum, count) => sum + count, 0)
  }

  /** Sets aside those that new records explain. True if one is from before the read, so that Debezium may have more. */
  async explain(): Promise<boolean> {
    const { target, baseline, folder, readAtMicros } = this.#deps
    const { key } = this.#differences
    const spans = (await rangesOf(target)).map(({ partition, start, end }) => {
      const from = Math.max(start, this.#next.get(partition) ?? 0)
      this.#next.set(partition, Math.max(from, end))
      return { partition, from, until: Math.max(from, end) }
    })
    const names = key.map(({ name }) => name)
    const spool = await Spool.of(readBatches(target, baseline, { spans }), folder, names, [
      ...names,
      OWN.sourceTime.name,
    ])
    const changed = spool.relation([...key, OWN.sourceTime])
    if (spool.truncations.length || (!key.length && spool.rows)) [this.counts, this.examples] = [{}, []]
    else if (spool.rows) {
      const isChanged = this.#differences.sameKey('d', 'c')
      await this.#keep(await folder.save(`FROM ${this.rows} AS d ANTI JOIN ${changed} AS c ON ${isChanged}`))
    }
    return (await countOf(`${changed} WHERE epoch_us(_source_ts) <= ${readAtMicros}`)) > 0
  }

  async #keep(rows: string): Promise<void> {
    const key = this.#differences.key.map(({ name }) => `${quoteText(name)}: ${quoteName(name)}::VARCHAR`)
    const columns = "CASE WHEN _sync_finding = 'different' THEN _sync_columns END"
    const example = `to_json({difference: _sync_finding, 'row': {${key.join(', ')}}, 'columns': ${columns}})::VARCHAR`
    const found =
      await query(`SELECT _sync_finding AS finding, count(*) AS n, to_json(min(${example}, ${EXAMPLES})) AS examples
      FROM ${rows} GROUP BY 1 ORDER BY 1`)
    this.rows = rows
    this.counts = Object.fromEntries(found.map(({ finding, n }) => [finding, Number(n)]))
    this.examples = found
      .flatMap(({ examples }) => (JSON.parse(examples!) as string[]).map((text) => JSON.parse(text) as Example))
      .map(({ columns, ...rest }) => ({ ...rest, ...(columns && { columns }) }))
  }
}
