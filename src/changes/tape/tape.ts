/** What a value on a tape is. */
export const KIND = {
  null: 0,
  /** In `numbers`, times 10^-scale. */
  scaled: 1,
  text: 2,
  /** JSON text with backslashes. */
  escaped: 3,
  binary: 4,
  float: 5,
  /** In `numbers`, as 0 or 1. */
  boolean: 6,
  /** The row of a `before` or `after`, whose values follow. */
  image: 7,
  /** Only its format's own reader can tell, from where it starts. */
  other: 8,
} as const

/** Where each fact about a value lies in `Tape.entries`. Text and binary have a content, and numbers a scale. */
export const ENTRY = { kind: 0, start: 1, contentStart: 2, scale: 2, contentEnd: 3, size: 4 } as const

/** The values of one record, found and checked but not yet stored. A template says what each one means. */
export class Tape {
  entries = new Int32Array(0)
  numbers = new Float64Array(0)

  reserve(values: number): void {
    if (values <= this.numbers.length) return
    this.entries = new Int32Array(values * ENTRY.size)
    this.numbers = new Float64Array(values)
  }
}
