import type { PagesSettings } from '../../config/feed.js'
import { positionOf } from '../../core/checkpoint.js'
import { SyncError } from '../../core/errors.js'
import { newLoadId } from '../../core/load-id.js'
import { retry } from '../../core/retry.js'
import type { TableWriter } from '../../core/source.js'
import { qualifiedName } from '../../core/table.js'
import { type KeptFile, loadKept, type TargetTable, noteOf, spanFrom, type TableRun } from '../loading.js'
import type { Convention } from '../typing/value-patterns.js'
import { fetchPage } from './page-reader.js'
import { type PageBookmark, Pager, START } from './pager.js'
import type { Vendor } from './vendor.js'

const STREAM = 'cursor'
const MAX_PAGES_IN_LOAD = 200

/** The latest load, from which a child table that a crash left behind catches up. */
interface Note {
  bookmark: PageBookmark
  period: string
  files: KeptFile[]
  /** The position before it. */
  after?: string
  conventions: [string, Convention][]
}

const positionIn = ({ state }: TableWriter): string | undefined => positionOf(state.checkpoint?.positions, STREAM)?.at

/** One run of a paged API, from the bookmark in the table's checkpoint to the last page. */
export class PageLoader {
  readonly #run: TableRun
  readonly #pager: Pager

  constructor(run: TableRun, vendor: Vendor, settings: PagesSettings) {
    this.#run = run
    this.#pager = new Pager(run.parent.settings.input, settings, run.context, (place) =>
      fetchPage(vendor, settings, run.options.records, place),
    )
  }

  async load(): Promise<void> {
    const { context, targets, parent } = this.#run
    for (let isOver = false; ;) {
      for (const child of targets.slice(1)) await this.#catchUp(child)
      if (isOver || !this.#run.wantsMore()) return
      const { state } = parent
      const before = noteOf<Note>(state, STREAM)
      const id = newLoadId(context.clock.nowMs())
      const period = new Date(context.clock.nowMs()).toISOString().slice(0, 10)
      const note: Note = {
        bookmark: before?.bookmark ?? START,
        period,
        files: [],
        after: positionIn(parent),
        conventions: [],
      }
      const first = note.bookmark
      // The pages before a failure are paid for, so they load all the same.
      const [fetched] = await Promise.allSettled([this.#fetch(note, id)])
      context.signal.throwIfAborted()
      const conventions = new Map(before?.conventions)
      const finish = async (): Promise<{ kind: 'changes'; spans: ReturnType<typeof spanFrom>[] }> => ({
        kind: 'changes',
        spans: [spanFrom(state, STREAM, id, { ...note, conventions: [...conventions] })],
      })
      const outcome =
        note.bookmark !== first &&
        (await loadKept(this.#run, targets[0]!, { ...note, conventions, arePages: true }, finish))
      if (fetched.status === 'rejected') throw fetched.reason
      isOver = fetched.value === 'over' && outcome !== 'fenced'
    }
  }

  /** Keeps pages, and moves the note's bookmark past each, until they make a load. */
  async #fetch(note: Note, id: string): Promise<'full' | 'over'> {
    const { context, kept, parent } = this.#run
    for (let records = 0; records < parent.settings.maxRecords && note.files.length < MAX_PAGES_IN_LOAD;) {
      const { bookmark, fresh, isLast, failure } = await this.#pager.next(note.bookmark)
      if (fresh) {
        const file = { period: note.period, name: `${id}_${String(note.files.length).padStart(3, '0')}.json` }
        await retry(context, () => kept.add(file, fresh.bytes))
        note.files.push({ ...file, ...(fresh.skip.length && { skip: fresh.skip }) })
        records += fresh.count
      }
      note.bookmark = bookmark
      if (failure) throw failure
      if (isLast) return 'over'
    }
    return 'full'
  }

  /** The parent never loads while a child lags, so a child is at most one load behind. */
  async #catchUp(child: TargetTable): Promise<void> {
    const { parent } = this.#run
    for (
      let hasLookedAgain = false;
      positionIn(parent) !== undefined && positionIn(child.writer) !== positionIn(parent);
    ) {
      const note = noteOf<Note>(parent.state, STREAM)!
      // After a reset the parent starts again, and so does the child.
      const isFirst = note.after === undefined
      if (note.after === positionIn(child.writer) || (isFirst && hasLookedAgain)) {
        const spans = [spanFrom(child.writer.state, STREAM, positionIn(parent)!, {})]
        const load = { ...note, conventions: new Map(note.conventions), arePages: true }
        await loadKept(this.#run, child, load, async () =>
          isFirst ? { kind: 'period', spans, period: undefined } : { kind: 'changes', spans },
        )
        hasLookedAgain = false
      } else if (hasLookedAgain) {
        const [table, childTable] = [parent, child.writer].map(({ settings }) => qualifiedName(settings.table))
        throw new SyncError(
          'FAILED',
          `Table ${childTable} lacks pages that ${table} has loaded. Run onelake-sync reset FILE ${table} to fetch them again.`,
        )
      } else {
        // Another instance may have moved either. The child is read first, so that it cannot seem to be ahead.
        const seen = [positionIn(child.writer), positionIn(parent)].join()
        await child.writer.open()
        await parent.open()
        hasLookedAgain = seen === [positionIn(child.writer), positionIn(parent)].join()
      }
    }
  }
}
