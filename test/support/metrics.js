/** The samples of Prometheus' text format. `values` and `sum` take a name without our prefix, and labels to match. */
export function parseMetrics(text) {
  const samples = [...text.matchAll(/^(\w+)(?:\{(.*)\})? (\S+)$/gm)].map(([, name, labels = '', value]) => ({
    name: name.replace('onelake_sync_', ''),
    labels: Object.fromEntries([...labels.matchAll(/(\w+)="((?:\\.|[^"])*)"/g)].map((match) => match.slice(1))),
    value: Number(value),
  }))
  const find = (name, labels = {}) =>
    samples.filter(
      (sample) => sample.name === name && Object.entries(labels).every(([key, value]) => sample.labels[key] === value),
    )
  const values = (name, labels) => find(name, labels).map(({ value }) => value)
  return { text, samples, find, values, sum: (name, labels) => values(name, labels).reduce((a, b) => a + b, 0) }
}

export const scrape = async (port) => parseMetrics(await (await fetch(`http://127.0.0.1:${port}/metrics`)).text())

/** The port that a run with `metrics.port: 0` took, once its log has said. */
export const portInLog = (stderr) => Number(/Serving .* on port (\d+)/.exec(stderr)?.[1]) || undefined
