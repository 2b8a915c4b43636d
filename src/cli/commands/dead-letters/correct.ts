import { isUtf8 } from 'node:buffer'
import { readFile, stat } from 'node:fs/promises'
import type { Command } from 'commander'
import { messageOf, SyncError } from '../../../core/errors.js'
import { LIMITS } from '../../../core/limits.js'
import { correctLetter } from '../../../operations/dead-letters/correct.js'
import { DRY_RUN, DRY_RUN_NOTE, FILE, TABLE } from '../../arguments.js'
import { placeNumber } from '../../options.js'
import { printLine } from '../../output.js'
import { openConnector } from '../../session.js'

interface Options {
  partition?: number
  offset: number
  key?: string
  value?: string
  dryRun?: boolean
}

/** Text is taken as an editor saves it, with a byte order mark and a last line break. Other bytes stay as they are. */
async function bytesOf(option: string, path: string | undefined): Promise<Buffer | undefined> {
  if (path === undefined) return undefined
  try {
    if ((await stat(path)).size > LIMITS.recordBytes)
      throw new Error(`it is larger than ${LIMITS.recordBytes / 2 ** 20} MiB`)
    const bytes = await readFile(path)
    return isUtf8(bytes) && !bytes.includes(0) ? Buffer.from(bytes.toString().replace(/^\uFEFF|\r?\n$/g, '')) : bytes
  } catch (cause) {
    throw new SyncError('USAGE', `--${option}: cannot read ${path}: ${messageOf(cause)}.`, { cause })
  }
}

async function correctCommand(file: string, name: string, options: Options): Promise<void> {
  const [key, value] = [await bytesOf('key', options.key), await bytesOf('value', options.value)]
  if (!key && !value) throw new SyncError('USAGE', 'Give the corrected record with --value PATH, --key PATH or both.')
  const { table } = await correctLetter(await openConnector(file), name, { ...options, key, value })
  const next = options.dryRun ? DRY_RUN_NOTE : `To load it, run onelake-sync dead-letters replay ${file} ${table}.`
  await printLine(`The corrected record can be read. ${next}`)
}

export function define(command: Command): void {
  command
    .argument(...FILE)
    .argument(...TABLE)
    .requiredOption('--offset <number>', "the letter's offset", placeNumber('offset'))
    .option('--partition <number>', 'its partition, if several have a letter there', placeNumber('partition'))
    .option('--value <path>', "a file with the record's value as it should have been")
    .option('--key <path>', 'the same for its key')
    .option(...DRY_RUN)
    .action(correctCommand)
}
