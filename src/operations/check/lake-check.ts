import { SyncError } from '../../core/errors.js'
import type { Lake } from '../../core/lake.js'

/** Tries all that loads, cursors and Delta commits rely on, in a folder that it then removes. */
export async function checkLake(lake: Lake, folder: string): Promise<string> {
  const [renamed, created] = [`${folder}/renamed`, `${folder}/created`]
  const [first, second] = [Buffer.from('first'), Buffer.from('second')]
  const holds = async (path: string, content: Buffer): Promise<boolean> =>
    Boolean((await lake.read(path))?.equals(content))
  function expect(isSo: boolean, what: string): void {
    if (!isSo)
      throw new SyncError('UNSUPPORTED', `${lake.locate(folder)} did not ${what}. It is not safe to load here.`)
  }
  await lake.write(renamed, first)
  try {
    await lake.write(renamed, second)
    expect(await holds(renamed, second), 'replace a file')
    const won = [await lake.create(created, first), await lake.create(created, second)]
    expect(won[0]! && !won[1] && (await holds(created, first)), 'refuse to create a file twice')
    const listed = (await lake.list(folder)).map(({ path }) => path)
    expect(listed.join() === [created, renamed].join(), 'list the files that were written')
  } finally {
    await lake.remove(folder)
  }
  return 'wrote, renamed, read, listed and removed files'
}
