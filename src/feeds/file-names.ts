export const isManifest = (name: string): boolean => /(^|\/)manifest\.json$/i.test(name)

export const isDataFile = (name: string): boolean => /\.(csv|tsv|jsonl|ndjson|json)$/i.test(name) && !isManifest(name)

/** The names that programs give to what they have not finished writing, and to their own affairs. */
export const isTemporary = (name: string): boolean =>
  /^[._]|^~\$|\.(tmp|temp|part|partial|filepart|crdownload|inprogress)(\.\w+)?$/i.test(name)

const collator = new Intl.Collator('en', { numeric: true })

/** Numbers within names count as numbers, so that `9` comes before `10`. */
export const naturalOrder = (a: string, b: string): number => collator.compare(a, b) || Number(a > b) - Number(a < b)
