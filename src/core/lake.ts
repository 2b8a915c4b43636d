export interface LakeEntry {
  /** From the lake's root. */
  path: string
  isDirectory: boolean
  bytes: number
  modifiedMs: number
}

/**
 * A lakehouse's files, on OneLake or in a folder. Paths use `/` and start at its root (`Files/…`, `Tables/…`).
 * A file appears whole or not at all. Methods make one attempt, and throw a transient `SyncError` where another may
 * succeed.
 */
export interface Lake {
  /** The URL or path by which a warehouse reads the file, also used in messages. */
  locate(path: string): string
  /** Empty if the folder does not exist. */
  list(folder: string, options?: { recursive?: boolean }): Promise<LakeEntry[]>
  read(path: string): Promise<Buffer | undefined>
  /** Part of a file that must exist. Only a remote lake has it, where whole files are dear. */
  readRange?(path: string, start: number, length: number): Promise<Buffer>
  /** Creates or replaces a file. */
  write(path: string, content: Buffer): Promise<void>
  /** Creates a file, or returns false if it exists. Of rivals for one path, exactly one wins. */
  create(path: string, content: Buffer): Promise<boolean>
  /** Publishes what `fill` writes to a local file. A `disposable` file need not survive a power cut. */
  publish<T>(path: string, fill: (localFile: string) => Promise<T>, options?: { disposable?: boolean }): Promise<T>
  /** Lends the files on local disk, in order, for the length of `use`. */
  withLocalFiles<T>(paths: string[], use: (localFiles: string[]) => Promise<T>): Promise<T>
  /** Removes a file or a whole folder, if it exists. */
  remove(path: string): Promise<void>
}

/** Users' text as one segment of a path: it cannot climb out, hide or act as a wildcard. */
export function pathSegment(text: string): string {
  return text.replace(/[^\p{L}\p{N}_.-]|^\.|\.$/gu, (character) => `~${character.codePointAt(0)!.toString(16)}~`)
}

/** The folder for all that a connector keeps beside its tables. */
export const connectorFolder = (connector: string): string => `Files/onelake-sync/${pathSegment(connector)}`
