const SEXTETS = new Int8Array(256).fill(-1)
for (const ending of ['+/', '-_']) {
  const alphabet = `ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789${ending}`
  for (let sextet = 0; sextet < 64; sextet++) SEXTETS[alphabet.charCodeAt(sextet)] = sextet
}
const PAD = 0x3d

/**
 * Decodes into `target` and returns the length, or -1. Node's decoder needs a string first, and passes over what is
 * not base64, which would turn a wrong value into a wrong number.
 */
export function decodeBase64(text: Buffer, start: number, end: number, target: Buffer, at: number): number {
  let last = end
  while (last > start && end - last < 2 && text[last - 1] === PAD) last--
  if ((last - start) % 4 === 1) return -1
  let written = at
  for (let index = start, bits = 0, held = 0; index < last; index++) {
    const sextet = SEXTETS[text[index]!]!
    if (sextet < 0) return -1
    bits = (bits << 6) | sextet
    if ((held += 6) >= 8) target[written++] = bits >> (held -= 8)
  }
  return written - at
}

/** Bytes as Avro gives them, or as JSON's base64. */
export function bytesOf(value: unknown): Buffer | undefined {
  if (Buffer.isBuffer(value)) return value
  if (typeof value !== 'string') return undefined
  const text = Buffer.from(value)
  const length = decodeBase64(text, 0, text.length, text, 0)
  return length < 0 ? undefined : text.subarray(0, length)
}
