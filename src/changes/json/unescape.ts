const BACKSLASH = 0x5c
const LETTER_U = 0x75

/** Two views of the same memory. */
interface Bytes {
  bytes: Buffer
  view: DataView
}

/** By the letter after a backslash: the byte that it stands for, or 0. */
export const ESCAPED = new Uint8Array(256)
for (const letter of '"\\/bfnrt') ESCAPED[letter.charCodeAt(0)] = (JSON.parse(`"\\${letter}"`) as string).charCodeAt(0)

/** The four hex digits at `at`, or a negative number. */
export function codeUnitAt(bytes: Buffer, at: number): number {
  let unit = 0
  for (let index = at; index < at + 4; index++) {
    const byte = bytes[index]!
    const letter = (byte | 0x20) - 0x61
    unit = (unit << 4) | (byte >= 0x30 && byte <= 0x39 ? byte - 0x30 : letter >= 0 && letter < 6 ? letter + 10 : -1)
  }
  return unit
}

/**
 * Writes the content of a JSON string that has been checked, which is never longer than it was, and returns where it
 * ends; or -1 if it holds half a character, which UTF-8 cannot.
 */
export function unescape(source: Bytes, start: number, end: number, into: Bytes, at: number): number {
  const { bytes, view } = source
  const { bytes: target, view: targetView } = into
  let to = at
  for (let from = start; from < end;) {
    // Four bytes at a time, up to the first backslash among them.
    if (from + 4 <= end) {
      const word = view.getInt32(from, true)
      const found = ((word ^ 0x5c5c5c5c) - 0x01010101) & ~word & 0x80808080
      const plain = found === 0 ? 4 : (31 - Math.clz32(found & -found)) >> 3
      targetView.setInt32(to, word, true)
      from += plain
      to += plain
      if (found === 0) continue
    }
    const byte = bytes[from++]!
    if (byte !== BACKSLASH) target[to++] = byte
    else if (bytes[from] !== LETTER_U) target[to++] = ESCAPED[bytes[from++]!]!
    else {
      let point = codeUnitAt(bytes, from + 1)
      from += 5
      if (point >> 11 === 0x1b) {
        const low =
          from < end && bytes[from] === BACKSLASH && bytes[from + 1] === LETTER_U ? codeUnitAt(bytes, from + 2) : 0
        if (point >= 0xdc00 || low >> 10 !== 0x37) return -1
        point = 0x10000 + ((point & 0x3ff) << 10) + (low & 0x3ff)
        from += 6
      }
      const following = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3
      target[to++] = following ? (0xff80 >> following) | (point >> (6 * following)) : point
      for (let shift = 6 * following - 6; shift >= 0; shift -= 6) target[to++] = 0x80 | ((point >> shift) & 0x3f)
    }
  }
  return to
}
