import type { z } from 'zod'
import { foldName } from '../core/column-names.js'
import { messageOf } from '../core/errors.js'
import { inputPattern } from '../core/name-patterns.js'
import { topicOf } from '../core/routes.js'
import { qualifiedName, type TableSettings } from '../core/table.js'
import type { Connector } from './connector.js'
import { feedTableOptions } from './feed.js'
import { topicOfFile } from './file-source.js'
import { syncTable } from './sync-tables.js'
import { isRouted, tableSettings } from './table-settings.js'

/** One mistake in a connector file. It never quotes the value, which may be a secret. */
export interface Problem {
  path: PropertyKey[]
  message: string
}

const TYPE_WORDS: Record<string, string> = {
  string: 'text',
  object: 'a map of settings',
  record: 'a map',
  array: 'a list, such as [a, b]',
  boolean: 'true or false',
}

const keysOf = (issue: z.core.$ZodRawIssue): string => Object.keys((issue.inst as z.ZodObject).shape ?? {}).join(', ')

/** Words zod's issues for someone who is looking at YAML. */
export function describeIssue(issue: z.core.$ZodRawIssue): string | undefined {
  switch (issue.code) {
    case 'invalid_type':
      if (issue.expected === 'string' && ['number', 'boolean'].includes(typeof issue.input))
        return 'expected text; put it in quotes'
      // Such as `metrics: 9464`.
      if (issue.input !== undefined && keysOf(issue)) return `expected a map of settings; its keys are ${keysOf(issue)}`
      return `${issue.input === undefined ? 'is missing; ' : ''}expected ${TYPE_WORDS[issue.expected] ?? issue.expected}`
    case 'invalid_value':
      return `expected one of ${issue.values.join(', ')}`
    case 'invalid_union':
      return Array.isArray(issue.options) ? `expected one of ${issue.options.join(', ')}` : undefined
    case 'too_small':
      return issue.minimum === 1 ? 'must not be empty' : undefined
    case 'unrecognized_keys':
      return `unknown key; expected one of ${keysOf(issue)}`
    default:
      return undefined
  }
}

/** YAML takes `password:secret` for one key. */
function unknownKey(path: PropertyKey[], key: string, message: string): Problem {
  const [name, value] = key.split(':')
  return { path: [...path, name!], message: value === undefined ? message : 'needs a space after its colon' }
}

export function problemsOf(issue: z.core.$ZodIssue): Problem[] {
  const { path, message } = issue
  return issue.code === 'unrecognized_keys'
    ? issue.keys.map((key) => unknownKey(path, key, message))
    : [{ path, message }]
}

/** Settings that only a feed reads, which would otherwise be passed over in silence. */
function misplacedFeedOptions({ source, tableDefaults, tables, tablePatterns }: Connector): Problem[] {
  if (source?.type === 'feed') return []
  const places = [
    { path: ['tableDefaults'], options: tableDefaults },
    ...Object.entries({ ...tables, ...tablePatterns }).map(([input, options]) => ({
      path: ['tables', input],
      options,
    })),
  ]
  return places.flatMap(({ path, options }) =>
    Object.keys(options ?? {})
      .filter((key) => key in feedTableOptions)
      .map((key) => ({ path: [...path, key], message: 'is for a source of type feed; remove it' })),
  )
}

function listedTopics(source: Connector['source']): string[] | undefined {
  if (source?.type === 'file') return source.format === 'lines' ? [topicOfFile(source.path)] : undefined
  return source?.type === 'kafka' ? source.topics : undefined
}

/** Inputs can share a table if the same constants, with other values, keep their rows apart. */
function canShare({ addColumns: a }: TableSettings, { addColumns: b }: TableSettings): boolean {
  const names = Object.keys(a)
  return names.toSorted().join() === Object.keys(b).toSorted().join() && names.some((name) => a[name] !== b[name])
}

/** Mistakes that only show when the tables are taken together. */
export function tableProblems(connector: Connector): Problem[] {
  const { source, tables } = connector
  const listed = listedTopics(source)
  const topicPattern =
    source?.type === 'kafka' && source.topicPattern ? new RegExp(`^(?:${source.topicPattern})$`) : undefined
  const problems = misplacedFeedOptions(connector)
  const inputsByTable = new Map<string, TableSettings[]>()

  function claim(
    input: string,
    path: PropertyKey[],
    settingsOf: (connector: Connector, input: string) => TableSettings | undefined,
  ): void {
    try {
      const settings = settingsOf(connector, input)
      // A routed topic's tables are not known until its records are.
      if (!settings || isRouted(connector, input)) return
      const name = qualifiedName(settings.table)
      const others = inputsByTable.get(foldName(name)) ?? []
      const rival = others.find((other) => !canShare(other, settings))?.input.replace(/^sync:/, '')
      const remedy = 'Give one of them another name, or keep their rows apart with addColumns.'
      if (rival) problems.push({ path, message: `${rival} and ${input} would both load into ${name}. ${remedy}` })
      inputsByTable.set(foldName(name), [...others, settings])
    } catch (error) {
      problems.push({ path, message: messageOf(error) })
    }
  }

  for (const input of new Set([...(listed ?? []), ...Object.keys(tables)])) {
    const path = Object.hasOwn(tables, input) ? ['tables', input] : ['source', 'topics', listed!.indexOf(input)]
    const topic = isRouted(connector, topicOf(input)) ? topicOf(input) : input
    if (listed && !listed.includes(topic))
      problems.push({ path, message: `expected one of the source's topics: ${listed.join(', ')}` })
    else if (topicPattern?.test(topic) === false)
      problems.push({ path, message: 'expected the whole name of a topic that source.topicPattern matches' })
    else claim(input, path, tableSettings)
  }
  for (const pattern of Object.keys(connector.tablePatterns)) {
    if (listed && !listed.some((topic) => inputPattern(topicOf(pattern)).test(topic)))
      problems.push({ path: ['tables', pattern], message: `matches none of the source's topics: ${listed.join(', ')}` })
  }
  if (
    !connector.hashKey &&
    [connector.tableDefaults, ...Object.values(connector.tablePatterns)].some((each) => each?.hash?.length)
  )
    problems.push({ path: ['hashKey'], message: 'is missing; hash needs a secret, such as { env: HASH_KEY }' })
  for (const sync of Object.keys(connector.syncs)) claim(sync, ['syncs', sync, 'destination', 'name'], syncTable)
  return problems
}
