import { readFile, stat } from 'node:fs/promises'
import { dirname, resolve } from 'node:path'
import {
  type Document,
  type ErrorCode,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  parseDocument,
  type YAMLError,
} from 'yaml'
import { hasSystemCode, messageOf, SyncError } from '../core/errors.js'
import { asConnector, type Connector, connectorSchema } from './connector.js'
import { describeIssue, type Problem, problemsOf, tableProblems } from './problems.js'
import { relativeTo } from './values.js'

const MAX_FILE_BYTES = 4 * 2 ** 20
/** Of these, a heading with nothing but comments under it means the defaults. */
const SECTIONS = ['batch', 'tables', 'tableDefaults', 'deadLetters', 'metrics', 'externalSources', 'read', 'syncs']

const INDENT = 'Indent with spaces, and the keys of one map by as many.'
const QUOTE = "A value with special characters needs 'single quotes'."
const YAML_REMEDIES: Partial<Record<ErrorCode, string>> = {
  TAB_AS_INDENT: INDENT,
  BAD_INDENT: INDENT,
  BLOCK_AS_IMPLICIT_KEY: `${INDENT} ${QUOTE}`,
  MULTILINE_IMPLICIT_KEY: 'Each key needs a colon and then an ordinary space.',
  DUPLICATE_KEY: 'Keep one of the two.',
}

/** Substitutes after parsing, so that a variable's content can never become YAML. */
function substitute(value: unknown, path: PropertyKey[], problems: Problem[]): unknown {
  if (Array.isArray(value)) return value.map((item, index) => substitute(item, [...path, index], problems))
  if (value && typeof value === 'object') {
    const entries = new Map<string, unknown>()
    for (const [written, item] of Object.entries(value)) {
      const key = substitute(written, [...path, written], problems) as string
      if (entries.has(key))
        problems.push({ path: [...path, written], message: 'names the same as an earlier key. Keep one of the two.' })
      entries.set(key, substitute(item, [...path, written], problems))
    }
    return Object.fromEntries(entries)
  }
  if (typeof value !== 'string') return value
  return value.replace(/\$(\$?)\{(\w+)(?::-([^}]*))?\}/g, (whole, escaped: string, name: string, fallback?: string) => {
    if (escaped) return whole.slice(1)
    const found = fallback === undefined ? process.env[name] : process.env[name] || fallback
    if (found === undefined) problems.push({ path, message: `the environment variable ${name} is not set` })
    return found ?? ''
  })
}

/** Validates settings whose paths are relative to `folder`. `locate` says where a key stands, for messages. */
export function parseConnector(
  content: unknown,
  folder: string,
  locate: (path: PropertyKey[]) => string = () => '',
): Connector {
  const problems: Problem[] = []
  const substituted = substitute(content, [], problems)
  if (!problems.length) {
    const { data, error } = relativeTo(folder, () =>
      connectorSchema.safeParse(substituted, { error: describeIssue, jitless: true }),
    )
    const connector = data && asConnector(data)
    problems.push(...(connector ? tableProblems(connector) : error!.issues.flatMap(problemsOf)))
    if (connector && !problems.length) return connector
  }
  const lines = problems.map(({ path, message }) => `${locate(path)}${path.join('.') || 'the connector'}: ${message}`)
  throw new SyncError('USAGE', lines.join('\n'))
}

/** Where the key at `path` starts or, if it is missing, the nearest one above it. */
function offsetOf(document: Document, path: PropertyKey[]): number {
  if (!path.length) return 0
  const parent = document.getIn(path.slice(0, -1), true)
  const step = path.at(-1)
  const node = isMap(parent)
    ? parent.items.find(({ key }) => isScalar(key) && String(key.value) === step)?.key
    : isSeq(parent) && parent.items[Number(step)]
  return isNode(node) && node.range ? node.range[0] : offsetOf(document, path.slice(0, -1))
}

async function readText(file: string): Promise<string> {
  try {
    const facts = await stat(file)
    if (facts.isDirectory()) throw new Error('it is a folder')
    if (facts.size > MAX_FILE_BYTES) throw new Error('it is larger than 4 MiB')
    return new TextDecoder('utf-8', { fatal: true }).decode(await readFile(file)).replace(/\r\n?/g, '\n')
  } catch (error) {
    const cause = hasSystemCode(error, 'ERR_ENCODING_INVALID_ENCODED_DATA')
      ? 'it is not UTF-8. Save it as UTF-8'
      : hasSystemCode(error, 'ENOENT')
        ? 'there is no such file'
        : messageOf(error)
    throw new SyncError('USAGE', `Cannot read the connector file ${file}: ${cause}.`, { cause: error })
  }
}

/** The parser quotes the offending text after a colon, and that may be a secret. */
function withoutValue(message: string): string {
  return `${message.split(/: |\n/)[0]}.`
}

function describeMistake({ code, message }: YAMLError): string {
  if (code === 'MULTIPLE_DOCS') return 'a second document starts here, and a file holds one connector. Remove the ---.'
  return `not valid YAML: ${withoutValue(message)} ${YAML_REMEDIES[code] ?? QUOTE}`
}

export async function loadConnector(file: string): Promise<Connector> {
  const lineCounter = new LineCounter()
  // Pretty errors would quote the line, which may hold a secret.
  const document = parseDocument(await readText(file), {
    lineCounter,
    prettyErrors: false,
    merge: true,
    logLevel: 'error',
  })
  const place = (offset: number): string => `${file}, line ${lineCounter.linePos(offset).line}: `
  const [mistake] = document.errors
  if (mistake) throw new SyncError('USAGE', `${place(mistake.pos[0])}${describeMistake(mistake)}`)
  if (isMap(document.contents))
    for (const section of SECTIONS) if (document.get(section) === undefined) document.delete(section)
  let content: unknown
  try {
    // JSON has no cycles, which YAML's aliases can make.
    content = JSON.parse(JSON.stringify(document.toJS()))
  } catch (error) {
    throw new SyncError('USAGE', `${file}: an alias cannot be expanded: ${withoutValue(messageOf(error))} ${QUOTE}`)
  }
  return parseConnector(content, dirname(resolve(file)), (path) => place(offsetOf(document, path)))
}
