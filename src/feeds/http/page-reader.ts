import LinkHeader from 'http-link-header'
import { numberText, type Value } from '../../changes/values/value.js'
import type { PagesSettings } from '../../config/feed.js'
import { SyncError } from '../../core/errors.js'
import { shortHash } from '../../core/hash.js'
import { MAX_DOCUMENT_BYTES } from '../files/json-scan.js'
import { JsonDocument } from '../files/json-records.js'
import { UnfinishedFile } from '../files/feed-file.js'
import { type Answer, describeUrl, type Vendor } from './vendor.js'

/** How a page is asked for. With neither, it is the first. */
export interface PagePlace {
  /** A cursor, a page number or an offset. */
  cursor?: string
  url?: string
}

export interface Page {
  bytes: Buffer
  hashes: string[]
  next: PagePlace | undefined
  /** Undefined if it does not say. */
  hasMore: boolean | undefined
  /** How many records the API has in all, if it says. */
  total: number | undefined
  /** It has a place for what follows, even if that is empty. */
  showsPaging: boolean
  /** A member that seems to lead on, by no way that the settings name. */
  unfollowed: string | undefined
}

export const HASH_LENGTH = 16
const NEXT_CURSOR = 'next_cursor'
const NEXT = /(^|[._])(next|continuation|scroll_?id$|(end_?)?cursor$)/i
const MORE = /(^|\.)(has_?(more|next)(_?page)?|more)$/i
const TOTAL =
  /^((meta|paging|pagination|page)\.)*(total(_?(count|records|results|items|entries|elements|size))?|count|@odata\.count)$/i
const PAGE_COUNT = /(^|\.)(total_?pages|page_?count|last_?page|pages)$/i
const NOT_FOUND = 404

const textOf = (value: Value | undefined): string | undefined =>
  (typeof value === 'string' ? value : numberText(value)) || undefined

const FLAGS = new Map<unknown, boolean>(
  [true, false].flatMap((flag) => [flag, String(flag), String(+flag)].map((each) => [each, flag] as const)),
)
const flagOf = (value: Value | undefined): boolean | undefined => FLAGS.get(textOf(value)?.toLowerCase() ?? value)

const isLink = (text: string | undefined): text is string => /^(https?:\/\/|[/?])|^\w[\w/]*\?.*=/.test(text ?? '')

const nextLinkIn = (links: string | undefined): string | undefined =>
  links ? LinkHeader.parse(links).rel('next')[0]?.uri : undefined

/** Whether an answer that should be whole says that more follows. */
export const leadsOn = (document: JsonDocument | undefined, links: string | undefined): boolean =>
  nextLinkIn(links) !== undefined ||
  (document?.scalars() ?? []).some(([path, value]) =>
    MORE.test(path)
      ? flagOf(value)
      : NEXT.test(path) && /next(_?(cursor|link|url|page_?token))?$/i.test(path) && textOf(value),
  )

function urlOf(vendor: Vendor, settings: PagesSettings, { cursor, url: given }: PagePlace): URL {
  if (given !== undefined) return new URL(given)
  const { by = 'cursor', cursorParameter = by, since, sinceParameter, repeatSince } = settings
  const url = vendor.url(settings.path)
  if (cursor !== undefined) url.searchParams.set(cursorParameter, cursor)
  // Numbers count within one result, so every request must ask for the same.
  if (since && (cursor === undefined || repeatSince || by === 'page' || by === 'offset'))
    url.searchParams.set(sinceParameter, since)
  return url
}

function pageOf(bytes: Buffer, { url, links }: Answer, settings: PagesSettings, records: string | undefined): Page {
  const label = describeUrl(url)
  if (!bytes.length) throw new UnfinishedFile(label, 'the page is empty.')
  const document = new JsonDocument(bytes, label)
  const hashes = document.rows(records).map(([start, end]) => shortHash(bytes.subarray(start, end), HASH_LENGTH))
  const scalars = document.scalars()
  const named = (pattern: RegExp): [string, Value][] => scalars.filter(([path]) => pattern.test(path))
  const { by, cursor: cursorPath, total: totalPath } = settings

  const given = document.valueAt(cursorPath ?? NEXT_CURSOR)
  const hints = named(NEXT).filter(([path, value]) => textOf(value) && !MORE.test(path))
  const isUrl = by === 'url' || (!by && /^https?:\/\//.test(textOf(given) ?? '') && !settings.cursorParameter)
  const cursor = isUrl ? undefined : textOf(given)
  const inBody = hints
    .filter(([path]) => /next/i.test(path))
    .map(([, value]) => textOf(value))
    .find(isLink)
  const link = (isUrl && cursorPath ? textOf(given) : inBody) ?? nextLinkIn(links)
  const next = cursor
    ? { cursor }
    : link && by !== 'cursor' && URL.canParse(link, url.href)
      ? { url: new URL(link, url).href }
      : undefined

  const total = totalPath === undefined ? named(TOTAL)[0]?.[1] : totalPath && document.valueAt(totalPath)
  const pageCount = by ? undefined : named(PAGE_COUNT).find(([, value]) => Number(textOf(value)) > 1)
  return {
    bytes,
    hashes,
    next,
    hasMore: flagOf(document.valueAt(settings.more) ?? named(MORE)[0]?.[1]),
    total: /^\d+$/.test(textOf(total) ?? '') ? Number(textOf(total)) : undefined,
    showsPaging: given !== undefined || links !== undefined || named(/next|^@odata\./i).length > 0,
    unfollowed: (hints.find(([path]) => /next|continuation/i.test(path)) ?? pageCount)?.[0] ?? (link && 'Link'),
  }
}

/** Undefined where a page number is past the end, and the API says so with 404. */
export function fetchPage(
  vendor: Vendor,
  settings: PagesSettings,
  records: string | undefined,
  place: PagePlace & { mayBeMissing?: boolean },
): Promise<Page | undefined> {
  async function read(answer: Answer): Promise<Page | undefined> {
    if (answer.status === NOT_FOUND) return undefined
    const chunks: Uint8Array[] = []
    let length = 0
    for await (const chunk of answer.body) {
      chunks.push(chunk)
      if ((length += chunk.length) > MAX_DOCUMENT_BYTES)
        throw new SyncError(
          'FAILED',
          `A page of ${describeUrl(answer.url)} is larger than ${MAX_DOCUMENT_BYTES / 2 ** 20} MiB. Ask for smaller pages in the table's path.`,
        )
    }
    try {
      return pageOf(Buffer.concat(chunks), answer, settings, records)
    } catch (error) {
      throw error instanceof UnfinishedFile ? new SyncError('UNAVAILABLE', error.message) : error
    }
  }
  return vendor.get(urlOf(vendor, settings, place), read, { expected: place.mayBeMissing ? [NOT_FOUND] : [] })
}
