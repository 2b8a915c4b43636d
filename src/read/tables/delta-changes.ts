import { type Action, type AddFile, commitInfoOf, type RemoveFile } from '../../delta/actions.js'
import { fileKey } from '../../delta/snapshot.js'

/** What a run of commits did to a table's rows: they are what they were, plus those of `arrived`, less those of `left`. */
export interface FileChanges {
  arrived: AddFile[]
  left: RemoveFile[]
  /** Added by commits that removed nothing, so every row was new. */
  appended: AddFile[]
  /** Every file added, by compaction too. */
  added: AddFile[]
  isRestored: boolean
  /** Whether only a connector changed rows. */
  isOurs: boolean
}

export const isOurTransaction = (appId: string): boolean => appId.startsWith('onelake-sync')

export function fileChanges(commits: Action[][]): FileChanges {
  const [arrived, left] = [new Map<string, AddFile>(), new Map<string, RemoveFile>()]
  const appended: AddFile[] = []
  const added: AddFile[] = []
  let isOurs = true
  for (const commit of commits) {
    const adds = commit.flatMap(({ add }) => add ?? [])
    const removes = commit.flatMap(({ remove }) => remove ?? [])
    for (const add of adds) added.push(add)
    // A compaction only moves rows, and says so.
    if ((adds.length ? adds : removes).every(({ dataChange }) => dataChange === false)) continue
    for (const remove of removes) if (!arrived.delete(fileKey(remove))) left.set(fileKey(remove), remove)
    for (const add of adds) if (!left.delete(fileKey(add))) arrived.set(fileKey(add), add)
    if (!removes.length) for (const add of adds) appended.push(add)
    isOurs &&= commit.some(({ txn }) => txn && isOurTransaction(txn.appId))
  }
  const isRestored = commits.some((commit) => commitInfoOf(commit).operation === 'RESTORE')
  return { arrived: [...arrived.values()], left: [...left.values()], appended, added, isRestored, isOurs }
}

/** Leaves out the files that have only lost rows to a deletion vector, which would be read twice to find nothing. */
export function withoutThinned({ arrived, left }: FileChanges): Pick<FileChanges, 'arrived' | 'left'> {
  const deleted = ({ deletionVector }: AddFile | RemoveFile): number => deletionVector?.cardinality ?? 0
  const before = new Map(left.map((file) => [file.path, deleted(file)]))
  const thinned = new Set(
    arrived.filter((file) => deleted(file) > (before.get(file.path) ?? Infinity)).map(({ path }) => path),
  )
  const isKept = ({ path }: AddFile | RemoveFile): boolean => !thinned.has(path)
  return { arrived: arrived.filter(isKept), left: left.filter(isKept) }
}
