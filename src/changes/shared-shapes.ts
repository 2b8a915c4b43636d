import { isDeepStrictEqual } from 'node:util'
import { present, type Shape } from './schemas/shape.js'
import { isEncoded, encodingOf } from './schemas/type-table.js'

/** What one side's schemas say of how columns are encoded, by which the other side is read if it has no schema. */
export class SharedShapes extends Map<string, Shape> {
  /** Returns whether that is news. */
  note(column: string, optional: Shape): boolean {
    const shape = present(optional)
    const encoding = encodingOf(shape)
    if (!encoding) return false
    const telling =
      isEncoded(encoding) || ['binary', 'date', 'time', 'timestamp'].includes(encoding.type.kind) ? shape : undefined
    if (isDeepStrictEqual(this.get(column), telling)) return false
    if (telling) this.set(column, telling)
    else this.delete(column)
    return true
  }
}
