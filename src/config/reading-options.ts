import { z } from 'zod'
import { SyncError } from '../core/errors.js'
import { type FeedTableOptions, feedTableOptions } from './feed.js'

const readingOptions = z
  .object(feedTableOptions)
  .omit({ export: true, pages: true, explode: true, periodPattern: true })

/** A list is written with commas, and a tab as `\t`. */
function valueOf(name: string, text: string): string | string[] {
  const isList = name === 'nullValues' || name === 'ignore' || (name === 'header' && !/^(true|false)$/.test(text))
  return isList ? text.split(',') : text === '\\t' ? '\t' : text
}

/** A feed table's settings for reading files, from a command line's `NAME=VALUE`s. */
export function parseReadingOptions(assignments: string[]): FeedTableOptions {
  const names = Object.keys(readingOptions.shape)
  const entries = assignments.map((assignment) => {
    const [, name = '', text = ''] = /^(\w+)=(.*)$/s.exec(assignment) ?? []
    if (names.includes(name)) return [name, valueOf(name, text)]
    throw new SyncError('USAGE', `--set takes NAME=VALUE, with one of the names ${names.join(', ')}.`)
  })
  const { data, error } = readingOptions.safeParse(Object.fromEntries(entries))
  if (error) throw new SyncError('USAGE', `--set ${String(error.issues[0]!.path[0])}: ${error.issues[0]!.message}.`)
  return data
}
