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
