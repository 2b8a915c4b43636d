/** Partitions, by topic. */
export type Share = Map<string, number[]>

export interface GroupMember {
  id: string
  /** The topics that it can read, with their partition counts as it sees them. */
  topics: ReadonlyMap<string, number>
  /** What it held before. */
  held: ReadonlyMap<string, readonly number[]>
}

interface Rules<Item, Bin> {
  allows(item: Item, bin: Bin): boolean
  /** How much would be lost by putting the item anywhere else. */
  attachment(item: Item, bin: Bin): number
}

/** Spreads items evenly over bins, moving as few as it can from where they were. An item that fits nowhere is left out. */
function spread<Item, Bin>(items: readonly Item[], bins: readonly Bin[], rules: Rules<Item, Bin>): Map<Bin, Item[]> {
  const placed = new Map(bins.map((bin): [Bin, Item[]] => [bin, []]))
  const load = (bin: Bin): number => placed.get(bin)!.length
  const openTo = (item: Item): Bin[] => bins.filter((bin) => rules.allows(item, bin))
  const best = (item: Item, among: Bin[]): Bin | undefined =>
    among.toSorted((a, b) => rules.attachment(item, b) - rules.attachment(item, a) || load(a) - load(b))[0]

  const isAttached = (item: Item): boolean => bins.some((bin) => rules.attachment(item, bin) > 0)
  for (const item of [...items.filter(isAttached), ...items.filter((each) => !isAttached(each))]) {
    const bin = best(item, openTo(item))
    if (bin !== undefined) placed.get(bin)!.push(item)
  }

  function moveOne(): boolean {
    const byLoad = bins.toSorted((a, b) => load(b) - load(a))
    for (const from of byLoad) {
      if (load(from) < load(byLoad.at(-1)!) + 2) break
      const held = placed.get(from)!
      for (const item of held.toSorted((a, b) => rules.attachment(a, from) - rules.attachment(b, from))) {
        const [to] = openTo(item).sort((a, b) => load(a) - load(b))
        if (to === undefined || load(from) < load(to) + 2) continue
        placed.get(to)!.push(...held.splice(held.indexOf(item), 1))
        return true
      }
    }
    return false
  }
  while (moveOne());
  return placed
}

/** Gives each topic whole to one member, since its changes have one order. A member that is left with none stands by. */
export function assign(group: readonly GroupMember[]): Map<string, Share> {
  const members = group.toSorted((a, b) => (a.id < b.id ? -1 : 1))
  const topics = [...new Set(members.flatMap((member) => [...member.topics.keys()]))].sort()
  const sizes = new Map(topics.map((topic) => [topic, Math.max(...members.map((each) => each.topics.get(topic) ?? 0))]))
  const reads = (member: GroupMember, topic: string): boolean => member.topics.has(topic)
  const holds = (member: GroupMember, topic: string): number => member.held.get(topic)?.length ?? 0

  const tablesOf = spread(topics, members, {
    allows: (topic, member) => reads(member, topic),
    attachment: (topic, member) => holds(member, topic),
  })
  const whole = (topic: string): [string, number[]] => [topic, [...Array(sizes.get(topic)).keys()]]
  return new Map([...tablesOf].map(([{ id }, tables]) => [id, new Map(tables.map(whole))]))
}
