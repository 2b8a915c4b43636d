import type { PagesSettings } from '../../config/feed.js'
import { positionOf } from '../../core/checkpoint.js'
import { SyncError } from '../../core/errors.js'
import { newLoadId } from '../../core/load-id.js'
import { retry } from '../../core/retry.js'
import type { TableWriter } from '../../core/source.js'
import { qualifiedName } from '../../core/table.js'
import { type KeptFile, loadKept, type Member, noteOf, spanFrom, type TableRun } from '../loading.js'
import type { Convention } from '../typing/forms.js'
import { afterPage, type Bookmark, fetchPage, START } from './page-reader.js'
import type { Vendor } from './vendor.js'

const STREAM = 'cursor'
const MAX_PAGES_IN_LOAD = 200
/** Pages in a row that bring no record, unless the API says that more follow. Some give a new cursor every time. */
const MAX_BARREN_PAGES = 5
const MAX_BARREN_PAGES_WITH_MORE = 10_000
const MAX_REPEATS = 3
const REPEAT_PAUSE_MS = 500

/** The latest load, from which a child table that a crash left behind catches up. */
interface Note {
  bookmark: Bookmark
  period: string
  files: KeptFile[]
  /** The position before it. */
  after?: string
  conventions: [string, Convention][]
}

const positionIn = ({ state }: TableWriter): string | undefined => positionOf(state.checkpoint?.positions, STREAM)?.at

/** One run of a cursor-paged API, from the bookmark in the table's checkpoint to the last page. */
export class PageLoader {
  readonly #run: TableRun
  readonly #vendor: Vendor
  readonly #settings: PagesSettings
  #barren = 0
  #repeats = 0

  constructor(run: TableRun, vendor: Vendor, settings: PagesSettings) {
    this.#run = run
    this.#vendor = vendor
    this.#settings = settings
  }

  async load(): Promise<void> {
    const { context, members, parent } = this.#run
    for (let isOver = false; ;) {
      for (const child of members.slice(1)) await this.#catchUp(child)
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
        note.bookmark !== first && (await loadKept(this.#run, members[0]!, { ...note, conventions }, finish))
      if (fetched.status === 'rejected') throw fetched.reason
      isOver = fetched.value === 'over' && outcome !== 'fenced'
    }
  }

  /** Keeps pages, and moves the note's bookmark past each, until they make a load. */
  async #fetch(note: Note, id: string): Promise<'full' | 'over'> {
    const { context, kept, options, parent } = this.#run
    for (let records = 0; records < parent.settings.maxRecords && note.files.length < MAX_PAGES_IN_LOAD;) {
      const asked = note.bookmark.cursor
      const page = await fetchPage(this.#vendor, this.#settings, options.records, asked)
      if (asked === undefined && page.cursor === undefined && page.hashes.length && page.hasMore !== false) {
        const cause = `The first page of ${parent.settings.input} has no cursor at ${this.#settings.cursor}, so it is taken for the only one.`
        context.log.warn({}, `${cause} If there are more, set cursor under pages.`)
      }
      const step = afterPage(note.bookmark, page)
      const fresh = step ? page.hashes.length - step.skip.length : 0
      if (fresh) {
        const file = { period: note.period, name: `${id}_${String(note.files.length).padStart(3, '0')}.json` }
        await retry(context, () => kept.add(file, page.bytes))
        note.files.push({ ...file, ...(step!.skip.length && { skip: step!.skip }) })
        records += fresh
      }
      note.bookmark = step?.bookmark ?? note.bookmark
      this.#barren = fresh ? 0 : this.#barren + 1
      this.#repeats = step ? 0 : this.#repeats + 1
      const hasMore = page.hasMore ?? (page.cursor !== undefined && (step !== undefined || page.hashes.length > 0))
      const isStuck =
        this.#repeats > MAX_REPEATS || this.#barren > (page.hasMore ? MAX_BARREN_PAGES_WITH_MORE : MAX_BARREN_PAGES)
      if (isStuck && page.hasMore) {
        const cause = `The API of ${parent.settings.input} says that more pages follow, but its cursor brings no new ones.`
        throw new SyncError('FAILED', `${cause} Check cursor and cursorParameter under pages, or ask the vendor.`)
      }
      if (isStuck || !hasMore) return 'over'
      if (!step) await context.clock.sleep(REPEAT_PAUSE_MS, context.signal)
    }
    return 'full'
  }

  /** The parent never loads while a child lags, so a child is at most one load behind. */
  async #catchUp(child: Member): Promise<void> {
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
        const load = { ...note, conventions: new Map(note.conventions) }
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
