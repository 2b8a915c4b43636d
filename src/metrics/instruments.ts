import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client'
import { type Definition, METRICS } from './catalog.js'

interface ByType {
  counter: Counter
  gauge: Gauge
  histogram: Histogram
}

export type Instruments = { [Key in keyof typeof METRICS]: ByType[(typeof METRICS)[Key]['type']] }

/** Gauges with a counter's suffix, which Prometheus' own lint refuses. Each repeats a gauge without it. */
const MISNAMED_DEFAULTS = ['handles', 'requests', 'resources'].map((kind) => `nodejs_active_${kind}_total`)

export function createInstruments(connector: string): { instruments: Instruments; expose(): Promise<string> } {
  const [labelled, plain] = [new Registry(), new Registry()]
  labelled.setDefaultLabels({ connector })
  const create = ({ type, name, help, labels, buckets, fixed }: Definition): ByType[keyof ByType] => {
    const options = { name, help, labelNames: labels, registers: [fixed ? plain : labelled] }
    if (type === 'histogram') return new Histogram({ ...options, buckets })
    return type === 'counter' ? new Counter(options) : new Gauge(options)
  }
  const entries = Object.entries(METRICS).map(([key, definition]) => [key, create(definition)])
  collectDefaultMetrics({ register: labelled })
  for (const name of MISNAMED_DEFAULTS) labelled.removeSingleMetric(name)
  return {
    instruments: Object.fromEntries(entries) as Instruments,
    expose: async () => (await Promise.all([plain.metrics(), labelled.metrics()])).join('\n'),
  }
}
