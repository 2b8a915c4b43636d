import type { DeadLetter, TableRows } from '../../core/batch.js'
import type { Checkpoint } from '../../core/checkpoint.js'
import { OWN } from '../../core/column-names.js'
import type { RowsEdit } from '../../core/destination.js'
import { retry } from '../../core/retry.js'
import { nameList } from '../../core/sql.js'
import type { TableSettings } from '../../core/table.js'
import { Journal, withheld } from '../../pipeline/dead-letters.js'
import { labelOf } from '../../shaping/shared-table.js'
import { rescuedWithout } from './rescued-sql.js'
import type { Resources } from './topic-table.js'

export interface CopiesEdit {
  /** Gives the same letter where it is to stay as it is. */
  letters(letters: DeadLetter[]): Promise<DeadLetter[]>
  rows: RowsEdit
  dryRun?: boolean
}

/** Edits what the lake keeps of a table's rows besides the table, under its earlier names too. Counts what changed. */
export async function editKeptCopies(
  { connector, context, destination }: Resources,
  settings: TableSettings,
  { ledger }: Checkpoint,
  { dryRun = false, ...edit }: CopiesEdit,
): Promise<{ deadLetters: number; files: number }> {
  const changed = { deadLetters: 0, files: 0 }
  async function letters(stored: DeadLetter[]): Promise<DeadLetter[] | undefined> {
    const edited = await edit.letters(stored)
    const count = edited.filter((letter, index) => letter !== stored[index]).length
    changed.deadLetters += count
    return count && !dryRun ? edited : undefined
  }
  const rows: RowsEdit = async (stored) => {
    const edited = await edit.rows(stored)
    if (edited) changed.files++
    return dryRun ? undefined : edited
  }
  for (const home of [{ connector: connector.name, table: settings.table }, ...(ledger?.formerNames ?? [])]) {
    const table = labelOf({ ...settings, table: home.table })
    const journal = new Journal(destination.lake, home.connector, table)
    await retry(context, () => journal.rewrite(letters), table)
    await retry(context, async () => destination.editKeptFiles?.(home, rows), table)
  }
  return changed
}

/** An archived file without these columns. It is not hashed, since a second try could not tell that it had been. */
async function withoutColumns(names: string[], file: TableRows): Promise<TableRows | undefined> {
  const columns = file.columns.filter(({ name }) => !names.includes(name))
  if (columns.length === file.columns.length) return undefined
  const values = columns.map(({ name }) =>
    name === OWN.rescued.name ? `${rescuedWithout(names, [])} AS _rescued` : nameList([name]),
  )
  return {
    ...file,
    columns,
    rows: async (session) => `SELECT ${values.join(', ')} FROM (${await file.rows!(session)})`,
  }
}

/** After these columns have become protected: takes the originals out of dead letters, and out of archived and old files. */
export async function removeOriginals(
  resources: Resources,
  settings: TableSettings,
  checkpoint: Checkpoint,
  columns: string[],
): Promise<void> {
  await editKeptCopies(resources, settings, checkpoint, {
    letters: async (letters) => letters.map((letter) => (letter.isWithheld ? letter : withheld(letter))),
    rows: (file) => withoutColumns(columns, file),
  })
  await retry(resources.context, async () => resources.destination.table(settings).purge?.())
}
