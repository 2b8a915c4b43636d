/** A seeded source of numbers in [0, 1), with helpers (mulberry32). */
export function seeded(seed) {
  let state = seed
  function random() {
    state = (state + 0x6d2b79f5) | 0
    let mixed = Math.imul(state ^ (state >>> 15), state | 1)
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61)
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32
  }
  random.below = (limit) => Math.floor(random() * limit)
  random.pick = (items) => items[random.below(items.length)]
  random.chance = (share) => random() < share
  return random
}

const TRICKY = Buffer.from('"\\{}[],:.-+eE0u n\n\0\x01\x7f\x80\xff\xc3\xfe', 'latin1')

/** A copy with up to two pieces of damage. */
export function mutate(random, original) {
  const bytes = [...original]
  for (let edits = random.below(3); edits > 0; edits--) {
    const at = random.below(bytes.length)
    const byte = random.chance(0.7) ? random.pick(TRICKY) : random.below(256)
    random.pick([
      () => (bytes[at] = byte),
      () => bytes.splice(at, 0, byte),
      () => bytes.splice(at, 1 + random.below(3)),
      () => (bytes[at] ^= 1 << random.below(8)),
      () => random.chance(0.3) && bytes.splice(at),
    ])()
  }
  return Buffer.from(bytes)
}
