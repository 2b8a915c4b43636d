import { RESCUED_SEPARATOR, rescuedEntry, UNAVAILABLE_JSON } from '../../core/rescued.js'
import { quoteText } from '../../core/sql.js'

export const entriesIn = (text: string): string => `string_split(${text}, ${quoteText(RESCUED_SEPARATOR)})`

const isEntryOf = (name: string): string =>
  `starts_with(entry, ${quoteText(rescuedEntry(name, ''))}) AND NOT ends_with(entry, ${quoteText(`:${UNAVAILABLE_JSON}`)})`
const ENTRIES = entriesIn('_rescued[2:-2]')

/** SQL for `_rescued` without the values of these columns. */
export function rescuedWithout(removed: string[], hidden: string[]): string {
  const tests = [
    ...removed.map((name) => `starts_with(entry, ${quoteText(rescuedEntry(name, ''))})`),
    ...hidden.map(isEntryOf),
  ]
  const entries = `list_filter(${ENTRIES}, lambda entry: NOT (${['FALSE', ...tests].join(' OR ')}))`
  return `'{' || nullif(array_to_string(${entries}, ${quoteText(RESCUED_SEPARATOR)}), '') || '}'`
}

/** SQL for the text of the value in `_rescued` that did not fit this column. */
export function rescuedText(name: string): string {
  const json = `list_filter(${ENTRIES}, lambda entry: ${isEntryOf(name)})[1][${[...rescuedEntry(name, '')].length + 1}:]`
  return `CASE WHEN starts_with(${json}, '"') THEN (${json} ->> '$') ELSE ${json} END`
}
