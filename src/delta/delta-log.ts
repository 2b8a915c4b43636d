import { isTransient, SyncError } from '../core/errors.js'
import { shortHash } from '../core/hash.js'
import type { Lake } from '../core/lake.js'
import { type Action, parseActions, type RemoveFile } from './actions.js'
import { type CheckpointFiles, hintedCheckpoint, latestCheckpoint, readCheckpoint } from './checkpoint-reader.js'
import { commitPath, logFolder } from './log-paths.js'
import { fileKey, replay, type Snapshot } from './snapshot.js'

const MOST_READS_AT_ONCE = 32

/** A snapshot, with a hash of its last commit by which to tell later that the log still leads on from it. */
interface Known {
  snapshot: Snapshot
  hash: string | undefined
}

const hashOf = (commit: Buffer | undefined): string | undefined => commit && shortHash(commit, 32)

/**
 * Reads one table's log. It asks for commits by name, since listing a year of them takes long, and lists only where
 * that cannot be trusted. Methods make one attempt, as the lake's do.
 */
export class DeltaLog {
  readonly #lake: Lake
  readonly #table: string
  #known: Known | undefined

  /** `table` is its folder, such as `Tables/dbo/orders`. */
  constructor(lake: Lake, table: string) {
    this.#lake = lake
    this.#table = table
  }

  /** The table as it is now, or undefined if there is none. A later call reads only the commits since. */
  async snapshot(): Promise<Snapshot | undefined> {
    const known = (this.#known && (await this.#update(this.#known))) ?? (await this.#fromHint()) ?? (await this.#list())
    this.#known = known
    return known?.snapshot
  }

  /** One commit's actions, `commitInfo` among them. Undefined if it is still to come, or has been cleaned up. */
  async commit(version: number): Promise<Action[] | undefined> {
    const content = await this.#read(version)
    return content && this.#parse(content, version)
  }

  /** Forgets a version's other tombstones, which would pile up in a process that runs for months. */
  keepTombstones(version: number, kept: RemoveFile[]): void {
    if (this.#known?.snapshot.version !== version) return
    const tombstones = new Map(kept.map((remove) => [fileKey(remove), remove]))
    this.#known = { ...this.#known, snapshot: { ...this.#known.snapshot, tombstones } }
  }

  async #update(known: Known): Promise<Known | undefined> {
    const { snapshot, hash } = known
    const commits = await this.#commitsAfter(snapshot.version)
    // Clean-up takes the oldest commits first. So while this one stays, a missing later one has not been written yet.
    if (!commits || !hash || hashOf(await this.#read(snapshot.version)) !== hash) return undefined
    return commits.length ? this.#replay(snapshot, [], snapshot.version, commits) : known
  }

  async #fromHint(): Promise<Known | undefined> {
    try {
      const checkpoint = await hintedCheckpoint(this.#lake, this.#table)
      return checkpoint && (await this.#update(await this.#fromCheckpoint(checkpoint)))
    } catch (error) {
      // The listing finds a better checkpoint, or meets the same fault and reports it.
      if (isTransient(error)) throw error
      return undefined
    }
  }

  async #fromCheckpoint(checkpoint: CheckpointFiles): Promise<Known> {
    const actions = await readCheckpoint(this.#lake, this.#table, checkpoint)
    const snapshot = replay(undefined, actions, checkpoint.version, this.#lake.locate(this.#table))
    return { snapshot, hash: hashOf(await this.#read(checkpoint.version)) }
  }

  async #list(): Promise<Known | undefined> {
    const entries = await this.#lake.list(logFolder(this.#table))
    const paths = entries.filter(({ bytes }) => bytes > 0).map(({ path }) => path)
    const versions = paths.map((path) => Number(/\/(\d{20})\.(json$|checkpoint\.)/.exec(path)?.[1] ?? -1))
    const latest = versions.reduce((a, b) => Math.max(a, b), -1)
    if (latest < 0) return undefined
    const checkpoint = latestCheckpoint(paths)
    const from = checkpoint?.version ?? -1
    const commits = await this.#commitsAfter(from)
    if (!commits || from + commits.length < latest) {
      const message = `The Delta log of ${this.#lake.locate(this.#table)} lacks a commit between versions ${from + 1} and ${latest}. Restore the missing files.`
      throw new SyncError('FAILED', message)
    }
    if (checkpoint && !commits.length) return this.#fromCheckpoint(checkpoint)
    const actions = checkpoint ? await readCheckpoint(this.#lake, this.#table, checkpoint) : []
    return this.#replay(undefined, actions, from, commits)
  }

  /** The commits that follow `version`, or undefined if there is a gap among them. */
  async #commitsAfter(version: number): Promise<Buffer[] | undefined> {
    const commits: Buffer[] = []
    for (let count = 2; ; count = Math.min(count * 2, MOST_READS_AT_ONCE)) {
      const next = version + commits.length + 1
      const found = await Promise.all(Array.from({ length: count }, (_, index) => this.#read(next + index)))
      const end = found.indexOf(undefined)
      commits.push(...(found.slice(0, end < 0 ? count : end) as Buffer[]))
      if (end < 0) continue
      if (!found.slice(end).some(Boolean)) return commits
      // A writer may have passed between two of the reads.
      if (!(await this.#read(next + end))) return undefined
    }
  }

  #replay(base: Snapshot | undefined, first: Action[], version: number, commits: Buffer[]): Known {
    const actions = first.concat(commits.flatMap((content, index) => this.#parse(content, version + index + 1)))
    const snapshot = replay(base, actions, version + commits.length, this.#lake.locate(this.#table))
    return { snapshot, hash: hashOf(commits.at(-1)) }
  }

  #read(version: number): Promise<Buffer | undefined> {
    return this.#lake.read(commitPath(this.#table, version))
  }

  /** A commit's lines have no order; where it removes and adds one file, the file stays. */
  #parse(content: Buffer, version: number): Action[] {
    const actions = parseActions(content, this.#lake.locate(commitPath(this.#table, version)))
    return [...actions.filter(({ remove }) => remove), ...actions.filter(({ remove }) => !remove)]
  }
}
