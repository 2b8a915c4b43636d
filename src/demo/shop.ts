import { DAY_MS } from '../core/clock.js'

/** A table of the made-up shop. Each row is drawn as its fields' text: as Debezium sends it, and as DuckDB prints it. */
export interface ShopTable {
  topic: string
  /** Of all changes. */
  share: number
  /** The `columns` setting. */
  columns: Record<string, string>
  draw(random: () => number): Record<string, [sent: unknown, shown: string | null]>
}

const CITIES = ['Oslo', 'São Paulo', '東京', 'Nairobi', 'Zürich', 'Austin']
const STATUSES = ['new', 'paid', 'shipped', 'returned']
const NEW_YEAR_MS = Date.UTC(2026, 0, 1)

const below = (random: () => number, limit: number): number => Math.floor(random() * limit)
const same = (value: string | number | boolean | null): [unknown, string | null] => [
  value,
  value === null ? null : String(value),
]
const money = (random: () => number): [unknown, string | null] => same((below(random, 100_000) / 100).toFixed(2))

function day(random: () => number): [number, string] {
  const ms = NEW_YEAR_MS + below(random, 365) * DAY_MS
  return [ms / DAY_MS, new Date(ms).toISOString().slice(0, 10)]
}

function instant(random: () => number): [number, string] {
  const ms = NEW_YEAR_MS + below(random, 365 * 86_400) * 1000
  return [ms * 1000, new Date(ms).toISOString().slice(0, 19).replace('T', ' ')]
}

export const SHOP: ShopTable[] = [
  {
    topic: 'shop.public.customers',
    share: 0.2,
    columns: { joined: 'date' },
    draw: (random) => ({
      email: same(`customer${below(random, 1e6)}@example.com`),
      city: same(CITIES[below(random, CITIES.length)]!),
      newsletter: same(random() < 0.3),
      joined: day(random),
    }),
  },
  {
    topic: 'shop.public.orders',
    share: 0.5,
    columns: { amount: 'decimal(12,2)', placed_at: 'timestamp-micros' },
    draw: (random) => ({
      customer_id: same(below(random, 30_000)),
      status: same(STATUSES[below(random, STATUSES.length)]!),
      amount: money(random),
      note: same(random() < 0.8 ? null : 'Leave it at the "back" door'),
      placed_at: instant(random),
    }),
  },
  {
    topic: 'shop.public.payments',
    share: 0.3,
    columns: { amount: 'decimal(12,2)', paid_at: 'timestamp-micros' },
    draw: (random) => ({ order_id: same(below(random, 90_000)), amount: money(random), paid_at: instant(random) }),
  },
]
