import { numberText } from '../../changes/values/value.js'
import type { PagesSettings } from '../../config/feed.js'
import { SyncError } from '../../core/errors.js'
import { shortHash } from '../../core/hash.js'
import { MAX_DOCUMENT_BYTES } from '../files/json-part.js'
import { JsonDocument } from '../files/json-records.js'
import { UnfinishedFile } from '../files/text-part.js'
import { describeUrl, type Vendor } from './vendor.js'

/** Where reading stands. */
export interface Bookmark {
  /** What to ask for next. Absent until the API has given one. */
  cursor?: string
  /** Hashes of the records already taken under `cursor`: a last page is asked for again, and may have grown. */
  taken: string[]
  /** A hash of the records of the last page that had any. */
  lastPage?: string
  /** Hashes of the latest cursors before this one. */
  passed: string[]
}

interface Page {
  bytes: Buffer
  hashes: string[]
  cursor: string | undefined
  /** Undefined if it does not say. */
  hasMore: boolean | undefined
}

export const START: Bookmark = { taken: [], passed: [] }
const MAX_PASSED = 50
const HASH_LENGTH = 16

export function fetchPage(
  vendor: Vendor,
  settings: PagesSettings,
  records: string | undefined,
  cursor: string | undefined,
): Promise<Page> {
  const url = vendor.url(settings.path)
  if (cursor !== undefined) url.searchParams.set(settings.cursorParameter, cursor)
  if (settings.since && (cursor === undefined || settings.repeatSince))
    url.searchParams.set(settings.sinceParameter, settings.since)
  const label = describeUrl(url)
  return vendor.get(url, async ({ body }) => {
    const chunks: Uint8Array[] = []
    let length = 0
    for await (const chunk of body) {
      chunks.push(chunk)
      if ((length += chunk.length) > MAX_DOCUMENT_BYTES)
        throw new SyncError(
          'FAILED',
          `A page of ${label} is larger than ${MAX_DOCUMENT_BYTES / 2 ** 20} MiB. Ask for smaller pages in the table's path.`,
        )
    }
    try {
      return pageOf(Buffer.concat(chunks), label, settings, records)
    } catch (error) {
      throw error instanceof UnfinishedFile ? new SyncError('UNAVAILABLE', error.message) : error
    }
  })
}

function pageOf(bytes: Buffer, label: string, settings: PagesSettings, records: string | undefined): Page {
  if (!bytes.length) throw new UnfinishedFile(label, 'the page is empty.')
  const document = new JsonDocument(bytes, label)
  const ranges = document.listed(records)
  if (!ranges)
    throw new SyncError(
      'FAILED',
      `A page of ${label} has no list at ${records ?? 'data'}. Set the table's records to where it has its rows.`,
    )
  const [next, more] = [document.valueAt(settings.cursor), document.valueAt(settings.more)]
  return {
    bytes,
    hashes: ranges.map(([start, end]) => shortHash(bytes.subarray(start, end), HASH_LENGTH)),
    cursor: (typeof next === 'string' ? next : numberText(next)) || undefined,
    hasMore: typeof more === 'boolean' ? more : undefined,
  }
}

/** The bookmark after a page, and which of its records were there before. Undefined if it brings nothing at all. */
export function afterPage(
  bookmark: Bookmark,
  { hashes, cursor }: Page,
): { bookmark: Bookmark; skip: number[] } | undefined {
  const hashOf = (text: string): string => shortHash(text, HASH_LENGTH)
  const moves = cursor !== undefined && cursor !== bookmark.cursor
  // An answer to an earlier request.
  if (moves && bookmark.passed.includes(hashOf(cursor))) return undefined
  const page = hashes.length ? hashOf(hashes.join()) : undefined
  // Counted, since two records may be alike and both real.
  const unmatched = new Map<string, number>()
  for (const hash of page === bookmark.lastPage ? hashes : bookmark.taken)
    unmatched.set(hash, (unmatched.get(hash) ?? 0) + 1)
  const skip: number[] = []
  const fresh = hashes.filter((hash, index) => {
    const left = unmatched.get(hash) ?? 0
    unmatched.set(hash, left - 1)
    return left <= 0 || !skip.push(index)
  })
  const lastPage = page ?? bookmark.lastPage
  if (!moves)
    return fresh.length
      ? { bookmark: { ...bookmark, taken: [...bookmark.taken, ...fresh], lastPage }, skip }
      : undefined
  const passed = bookmark.cursor === undefined ? [] : [...bookmark.passed, hashOf(bookmark.cursor)].slice(-MAX_PASSED)
  return { bookmark: { cursor, taken: [], lastPage, passed }, skip }
}
