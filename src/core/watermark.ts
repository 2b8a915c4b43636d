/** How far one input of a table had been loaded, as of one commit. `onelake_sync.tables` is made from the latest. */
export interface Watermark {
  /** `schema.table` */
  name: string
  input: string
  loadedAtMicros: number
  /** Every change up to this source time that the input held is in the table. */
  completeThroughMicros?: number
  /** The input no longer fills a table of this name. */
  isGone?: boolean
}
