export const range = (from, until, step = 1) =>
  Array.from({ length: (until - from) / step }, (_, index) => from + index * step)

export function varint(value) {
  const digits = []
  for (; value >= 128; value = Math.floor(value / 128)) digits.push((value % 128) + 128)
  return Buffer.from([...digits, value])
}

/** A signed number, as Avro and Kafka's records write it. */
export const zigzag = (value) => varint(value < 0 ? -2 * value - 1 : 2 * value)
