import { createWriteStream } from 'node:fs'
import { readFile } from 'node:fs/promises'
import { pipeline } from 'node:stream/promises'
import type { ExportSettings } from '../../config/feed.js'
import { SyncError } from '../../core/errors.js'
import { retry } from '../../core/retry.js'
import { formatOf } from '../file-names.js'
import { MAX_DOCUMENT_BYTES } from '../files/json-scan.js'
import { JsonDocument } from '../files/json-records.js'
import { BadFile, readBytes, UnfinishedFile } from '../files/feed-file.js'
import type { TableRun } from '../loading.js'
import { checkManifest, hashed, type HashedFile } from '../manifest.js'
import { type Delivery, deliveryOf, type AvailablePeriod } from '../periods.js'
import type { Receipt } from '../receipts.js'
import { leadsOn } from './page-reader.js'
import type { Answer, Vendor } from './vendor.js'

interface Period {
  name: string
  start: Date
  end: Date
}

const NAME_LENGTHS = { month: 7, day: 10, hour: 13 }
/** Accepted but not made yet, not there, and no longer there. */
export const NOT_READY = [202, 404, 410]
const NO_CONTENT = 204
const NOT_MODIFIED = 304
const EXTENSION = /\.((?:jsonl?|ndjson|parquet|avro|xlsx|zip)(?:\.gz)?|csv\.gz)(?=$|\?)/i
const ETAG = 'etag '

/** The periods that have ended, in UTC. */
export function endedPeriods({ since, period: unit }: ExportSettings, nowMs: number): Period[] {
  const periods: Period[] = []
  const first = since.slice(0, NAME_LENGTHS[unit])
  let start = new Date(first + '0000-01-01T00:00:00Z'.slice(first.length))
  if (Number.isNaN(start.getTime())) throw new SyncError('USAGE', `The export's since is not a date: ${since}.`)
  for (;;) {
    const end = new Date(start)
    if (unit === 'month') end.setUTCMonth(end.getUTCMonth() + 1)
    else end.setUTCHours(end.getUTCHours() + (unit === 'day' ? 24 : 1))
    if (end.getTime() > nowMs) return periods
    periods.push({ name: start.toISOString().slice(0, NAME_LENGTHS[unit]), start, end })
    start = end
  }
}

export function periodUrl(vendor: Vendor, template: string, { name, start, end }: Period): URL {
  const instant = (date: Date): string => date.toISOString().replace('.000', '')
  const values: Record<string, string> = { period: name, start: instant(start), end: instant(end) }
  return vendor.url(template.replace(/\{(period|start|end)\}/g, (_, part: string) => values[part]!))
}

const saveTo =
  (local: string) =>
  async (answer: Answer): Promise<Answer> => {
    if (answer.status === 200 || answer.status === NO_CONTENT) await pipeline(answer.body, createWriteStream(local))
    return answer
  }

function download(
  run: TableRun,
  vendor: Vendor,
  settings: ExportSettings,
  period: Period,
  loaded: Receipt | undefined,
): Promise<Delivery | undefined> {
  const { context, kept, parent } = run
  const label = `${parent.settings.input}/${period.name}`
  const format = settings.format ?? EXTENSION.exec(settings.path)?.[1] ?? 'csv'
  return kept.withScratch(async (scratchFile) => {
    const [data, manifest] = [scratchFile(), scratchFile()]
    const { status, etag, links } = await vendor.get(periodUrl(vendor, settings.path, period), saveTo(data), {
      expected: [...NOT_READY, NO_CONTENT, NOT_MODIFIED],
      etag: loaded?.stamp.startsWith(ETAG) ? loaded.stamp.slice(ETAG.length) : undefined,
    })
    if (NOT_READY.includes(status) && !loaded)
      context.log.warn({ period: period.name }, `The vendor has no ${label} yet (${status}). The next run asks again.`)
    if (status !== 200 && status !== NO_CONTENT) return undefined
    const files: HashedFile[] = [
      await hashed({ name: `export.${status === NO_CONTENT ? 'jsonl' : format}`, local: data }),
    ]
    const isDocument =
      format === 'json' &&
      files[0]!.bytes <= MAX_DOCUMENT_BYTES &&
      /^\s*\{/.test((await readBytes(data, 0, 64)).toString())
    if (leadsOn(isDocument ? new JsonDocument(await readFile(data), label) : undefined, links))
      throw new BadFile(label, 'the export is only the first of several pages. Load this API with pages, not export.')
    if (settings.manifest) {
      const answer = await vendor.get(periodUrl(vendor, settings.manifest, period), saveTo(manifest), {
        expected: NOT_READY,
      })
      if (answer.status !== 200) throw new UnfinishedFile(label, `its manifest is not there (${answer.status}).`)
      files.push(await hashed({ name: 'manifest.json', local: manifest }))
    }
    await checkManifest(files, label, true)
    const delivery = deliveryOf(files, etag && ETAG + etag)
    // Some servers make up an ETag for each answer.
    if (delivery.hash === loaded?.hash) return undefined
    if (!files[0]!.bytes && (status === 200 ? formatOf(files[0]!.name) !== 'jsonl' : loaded))
      throw new UnfinishedFile(label, 'the export is now empty, with no header. The period keeps its rows.')
    await retry(context, () => kept.replace(period.name, files, loaded?.hash))
    return delivery
  })
}

/** Every period that is not loaded yet, and the latest few again in case they were corrected. */
export function availableExports(
  run: TableRun,
  vendor: Vendor,
  settings: ExportSettings,
  loaded: Set<string>,
): AvailablePeriod[] {
  const periods = endedPeriods(settings, run.context.clock.nowMs())
  return periods
    .filter(({ name }, index) => !loaded.has(name) || index >= periods.length - settings.recheck)
    .map((period) => ({
      period: period.name,
      modifiedMs: period.end.getTime(),
      keep: (receipt) => download(run, vendor, settings, period, receipt),
    }))
}
