import type { PagesSettings } from '../../config/feed.js'
import type { Context } from '../../core/context.js'
import { SyncError } from '../../core/errors.js'
import { shortHash } from '../../core/hash.js'
import { HASH_LENGTH, type Page, type PagePlace } from './page-reader.js'

/** Where reading stands: the page to ask for next, and what has been taken. */
export interface PageBookmark extends PagePlace {
  /** Hashes of the records already taken from that page: a last page is asked for again, and may have grown. */
  taken: string[]
  /** A hash of the records of the last page that had any. */
  lastPage?: string
  /** Hashes of the latest cursors before this one. */
  passed: string[]
  /** How many records have been taken in all, where that is known. */
  count?: number
}

/** What came of one request. A `failure` counts after its records have loaded. */
export interface Step {
  bookmark: PageBookmark
  /** The page, if it has new records; `skip` has the indexes of the others. */
  fresh?: { bytes: Buffer; count: number; skip: number[] }
  isLast?: boolean
  failure?: SyncError
}

type Fetch = (place: PagePlace & { mayBeMissing?: boolean }) => Promise<Page | undefined>

export const START: PageBookmark = { taken: [], passed: [], count: 0 }
const MAX_PASSED = 50
/** Empty pages in a row. Some APIs give a new cursor at their end every time; others say that more follow. */
const MAX_EMPTY_PAGES = { unsaid: 100, withMore: 10_000 }
const MAX_REPEATS = 3
const REPEAT_PAUSE_MS = 500

const hashOf = (text: string): string => shortHash(text, HASH_LENGTH)
const addressOf = (place: PagePlace | undefined): string | undefined => place?.url ?? place?.cursor
const repeatsLast = ({ lastPage }: PageBookmark, { hashes }: Page): boolean => hashOf(hashes.join()) === lastPage

/** Takes a page's records but for those that `known` has. They are counted, since two may be alike and both real. */
function take(bookmark: PageBookmark, { bytes, hashes }: Page, known: string[]): Step {
  const unmatched = new Map<string, number>()
  for (const hash of known) unmatched.set(hash, (unmatched.get(hash) ?? 0) + 1)
  const skip: number[] = []
  const fresh = hashes.filter((hash, index) => {
    const left = unmatched.get(hash) ?? 0
    unmatched.set(hash, left - 1)
    return left <= 0 || !skip.push(index)
  })
  if (!fresh.length) return { bookmark }
  const count = bookmark.count === undefined ? undefined : bookmark.count + fresh.length
  return {
    bookmark: { ...bookmark, taken: [...bookmark.taken, ...fresh], lastPage: hashOf(hashes.join()), count },
    fresh: { bytes, count: fresh.length, skip },
  }
}

function movedTo(bookmark: PageBookmark, next: PagePlace): PageBookmark {
  const { lastPage, count, passed } = bookmark
  const from = addressOf(bookmark)
  return { ...next, taken: [], lastPage, count, passed: from ? [...passed, hashOf(from)].slice(-MAX_PASSED) : [] }
}

/** Decides, for one run, which page comes next, and whether the end that it meets is the API's own. */
export class Pager {
  readonly #input: string
  readonly #settings: PagesSettings
  readonly #context: Context
  readonly #fetch: Fetch
  #emptyPages = 0
  #repeats = 0
  /** By page number: how often the bookmark's page has been read in this run, and how often it must be. */
  #reads = { done: 0, due: 1 }
  /** How many records a page has when another is known to follow it. */
  #pageSize: number | undefined
  /** The latest that a page gave. */
  #total = 0

  constructor(input: string, settings: PagesSettings, context: Context, fetch: Fetch) {
    this.#input = input
    this.#settings = settings
    this.#context = context
    this.#fetch = async (place) => {
      const page = await fetch(place)
      this.#total = page?.total ?? this.#total
      return page
    }
  }

  next(bookmark: PageBookmark): Promise<Step> {
    const { by } = this.#settings
    return by === 'page' ? this.#byNumber(bookmark) : by === 'offset' ? this.#byOffset(bookmark) : this.#asLed(bookmark)
  }

  /** By the cursor or link that each page gives. */
  async #asLed(before: PageBookmark): Promise<Step> {
    const page = (await this.#fetch(before))!
    const { by } = this.#settings
    const next = by === 'none' ? undefined : page.next
    const moves = next !== undefined && addressOf(next) !== addressOf(before)
    const leadsBack = moves && before.passed.includes(hashOf(addressOf(next)!))
    // An answer to an earlier request, which a page that is asked for again to see it grow is not.
    const isStale = page.hashes.length > 0 && (leadsBack || (repeatsLast(before, page) && !before.taken.length))
    const step = isStale || leadsBack ? { bookmark: before } : take(before, page, before.taken)
    if (moves && !leadsBack) step.bookmark = movedTo(step.bookmark, next)
    const isStill = step.bookmark === before
    this.#repeats = isStale || isStill ? this.#repeats + 1 : 0
    this.#emptyPages = step.fresh ? 0 : this.#emptyPages + 1

    const isPromised = page.hasMore ?? (moves && next.url !== undefined)
    const hasAll = this.#total > 0 && this.#total <= (step.bookmark.count ?? 0)
    if (!page.hashes.length && !page.hasMore && this.#emptyPages >= (this.#settings.emptyPages ?? Infinity))
      return this.#ending(step)
    if (this.#repeats > MAX_REPEATS) return isPromised || isStale ? this.#stuck(step) : this.#ending(step)
    if (this.#emptyPages > MAX_EMPTY_PAGES[isPromised ? 'withMore' : 'unsaid'] && page.hasMore !== false) {
      if (page.hasMore) return this.#stuck(step)
      const doubt = `has given ${this.#emptyPages} empty pages in a row, each with a new cursor, and the next run goes on from there.`
      if (hasAll) return this.#ending(step)
      if (!this.#settings.emptyPages)
        return this.#failing(step, `${doubt} If that is how it ends, set emptyPages under pages to 1.`)
    }
    const goesOn = page.hasMore ?? (next !== undefined && (isStale || !isStill))
    if (goesOn && isStill) await this.#context.clock.sleep(REPEAT_PAUSE_MS, this.#context.signal)
    if (goesOn) return step
    const remedy =
      'Set by under pages to cursor, url, page or offset, and cursor to where a page has it; or by to none.'
    if (!next && page.unfollowed && page.hasMore === undefined && by !== 'none')
      return this.#failing(step, `seems to have more pages, by its ${page.unfollowed}. ${remedy}`)
    const saysNothing = !by && !page.showsPaging && page.hasMore === undefined && page.total === undefined
    if (saysNothing && page.hashes.length && addressOf(step.bookmark) === undefined)
      return this.#failing(step, `does not say whether its first page is its last. ${remedy}`)
    return this.#ending(step)
  }

  async #byOffset(before: PageBookmark): Promise<Step> {
    const offset = Number(before.cursor ?? this.#settings.firstPage ?? 0)
    const page = (await this.#fetch({ cursor: String(offset) }))!
    if (!page.hashes.length)
      return page.hasMore ? this.#stuck({ bookmark: before }) : this.#ending({ bookmark: before })
    if (repeatsLast(before, page)) return this.#stuck({ bookmark: before })
    const step = take(before, page, [])
    step.bookmark = { ...step.bookmark, cursor: String(offset + page.hashes.length), taken: [] }
    return page.hasMore === false ? this.#ending(step) : step
  }

  /** The bookmark stays on the last page that had records, since new ones join that page. */
  async #byNumber(before: PageBookmark): Promise<Step> {
    const first = this.#settings.firstPage ?? 1
    const number = Number(before.cursor ?? first)
    const unmoved = { bookmark: before }
    const isAgain = this.#reads.done < this.#reads.due
    const page = await this.#fetch({ cursor: String(isAgain ? number : number + 1), mayBeMissing: !isAgain })
    if (!page?.hashes.length) return page?.hasMore ? this.#stuck(unmoved) : this.#ending(unmoved)
    // Past their end, some APIs give the last page again. One that ignores the number gives the first.
    if (!isAgain && repeatsLast(before, page))
      return number > first || this.#total ? this.#ending(unmoved) : this.#stuck(unmoved)
    if (!isAgain && before.taken.length < (this.#pageSize ?? Infinity) && this.#reads.due === 1) {
      // A page that has one after it may have filled up since it was read.
      this.#reads.due++
      return unmoved
    }
    if (isAgain && this.#reads.done) this.#pageSize ??= page.hashes.length
    this.#reads = isAgain ? { ...this.#reads, done: this.#reads.done + 1 } : { done: 1, due: 1 }
    const bookmark = isAgain ? before : { ...before, cursor: String(number + 1), taken: [] }
    const step = take(bookmark, page, bookmark.taken)
    return page.hasMore === false ? this.#ending(step) : step
  }

  #ending(step: Step): Step {
    const [total, { count = Infinity }] = [this.#total, step.bookmark]
    if (total <= count) return { ...step, isLast: true }
    const remedy =
      'Check by, cursor and firstPage under pages; or set total to false if that figure counts something else.'
    return this.#failing(step, `says that it has ${total} records, but its pages ended after ${count}. ${remedy}`)
  }

  #stuck(step: Step): Step {
    const remedy = 'Check by, cursor and cursorParameter under pages, or ask the vendor.'
    return this.#failing(step, `has not said that its pages are over, but its cursor brings no new ones. ${remedy}`)
  }

  #failing(step: Step, problem: string): Step {
    return { ...step, failure: new SyncError('FAILED', `The API of ${this.#input} ${problem}`) }
  }
}
