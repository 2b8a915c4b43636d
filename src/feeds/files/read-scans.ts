import { isDeepStrictEqual } from 'node:util'
import { messageOf } from '../../core/errors.js'
import { avroScan } from './avro-scan.js'
import { readLayout } from './csv-layout.js'
import { type CsvGroup, directScan, goodRowsScan, REORDERED_HEADER } from './csv-scan.js'
import { jsonScan } from './json-scan.js'
import { parquetScan } from './parquet-scan.js'
import { BadFile, type FeedFile, type ReadContext, type FileScan } from './feed-file.js'
import { asDamage } from './unpack.js'

/** Neighbouring files of one period that are read as one. */
type Group =
  ({ format: 'csv' } & CsvGroup) | { format: 'json'; files: number[] } | { format: 'parquet' | 'avro'; file: number }

async function groupsOf(context: ReadContext): Promise<Group[]> {
  const groups: Group[] = []
  let lastPeriod: string | undefined
  for (const [index, file] of context.files.entries()) {
    const { format, period } = file
    const last = period === lastPeriod ? groups.at(-1) : undefined
    if (format === 'parquet' || format === 'avro') groups.push({ format, file: index })
    else if (format === 'json' || format === 'jsonl') {
      if (last?.format === 'json') last.files.push(index)
      else groups.push({ format: 'json', files: [index] })
    } else {
      const found = await readLayout(file, context)
      if (!found) continue
      const { layout, body } = found
      const mayBeProse = layout.leastCells < 2 || layout.isPadded
      context.found({
        file: index,
        names: layout.names,
        rows: body.sample.length,
        firstRow: body.sample[0]?.cells,
        mayBeProse,
      })
      if (last?.format === 'csv' && isDeepStrictEqual(last.layout, layout)) last.bodies.push({ file: index, body })
      else groups.push({ format: 'csv', layout, bodies: [{ file: index, body }] })
    }
    lastPeriod = period
  }
  return groups
}

/**
 * Reads unpacked files as scans, and passes each to `examine`, which must read all its cells. CSV is read the quick
 * way unless that fails, or the file `needsPlaces` for its rows.
 */
export async function readScans<Examined>(
  context: ReadContext,
  needsPlaces: (file: FeedFile) => boolean,
  examine: (scan: FileScan) => Promise<Examined>,
): Promise<Examined[]> {
  async function readCsv(group: CsvGroup): Promise<Examined> {
    const direct = await directScan(context, group)
    try {
      if (direct && !needsPlaces(direct.file)) return await examine(direct)
    } catch (error) {
      if (!/CSV/.test(messageOf(error))) throw error
    }
    return examine(await goodRowsScan(context, group))
  }
  async function read(group: Group): Promise<Examined> {
    if (group.format === 'json') return examine(await jsonScan(context, group.files))
    if (group.format === 'csv')
      return readCsv(group).catch((error: unknown) => {
        if (!messageOf(error).endsWith(REORDERED_HEADER)) throw error
        throw new BadFile(
          group.bodies.map(({ file }) => context.files[file]!.label).join(' or '),
          'it has another header further down, with its columns in another order. Split the file there.',
        )
      })
    if (group.format === 'avro') return examine(await avroScan(context, group.file))
    const scan = await parquetScan(context, group.file)
    return examine(scan).catch((error: unknown) => {
      throw /memory/i.test(messageOf(error)) ? error : asDamage(scan.file.label, 'Parquet', error)
    })
  }
  const scans: Examined[] = []
  for (const group of await groupsOf(context)) scans.push(await read(group))
  return scans
}
