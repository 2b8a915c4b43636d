import type { Positions } from '../../core/checkpoint.js'

/** The names that one field has had, as Avro's `aliases` say. They are kept in the checkpoint, for older records. */
export class Aliases {
  readonly #others = new Map<string, Set<string>>()

  constructor(positions: Positions = {}) {
    for (const { note } of Object.values(positions))
      for (const [name, others] of Object.entries(note?.aliases ?? {})) this.add(name, others as string[])
  }

  add(name: string, aliases: string[]): void {
    const all = new Set([name, ...aliases].flatMap((each) => this.namesOf(each)))
    for (const each of all) this.#others.set(each, new Set([...all].filter((other) => other !== each)))
  }

  /** These are fields of one record, so they are not one field, whatever an earlier schema said. */
  separate(names: string[]): void {
    for (const name of names)
      for (const other of this.#others.has(name) ? names : []) this.#others.get(name)!.delete(other)
  }

  /** The name itself comes first. */
  namesOf(name: string): string[] {
    return [name, ...(this.#others.get(name) ?? [])]
  }

  get stored(): { aliases: Record<string, string[]> } | undefined {
    const entries = [...this.#others].filter(([, others]) => others.size).map(([name, others]) => [name, [...others]])
    return entries.length ? { aliases: Object.fromEntries(entries) } : undefined
  }
}
