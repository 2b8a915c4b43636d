import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { eventually } from './cli.js'
import { scratch } from './scratch.js'

const RULES = fileURLToPath(new URL('../../deploy/prometheus/alerts.yml', import.meta.url))

/** A real Prometheus with our alert rules, scraping these ports of loopback until the test ends. */
export async function startPrometheus(t, ports) {
  const folder = scratch()
  const config = {
    global: { scrape_interval: '250ms', evaluation_interval: '1s' },
    rule_files: [RULES],
    scrape_configs: [
      { job_name: 'onelake-sync', static_configs: [{ targets: ports.map((port) => `127.0.0.1:${port}`) }] },
    ],
  }
  writeFileSync(join(folder, 'prometheus.yml'), JSON.stringify(config))
  const args = ['--config.file=prometheus.yml', '--storage.tsdb.path=data', '--web.listen-address=127.0.0.1:0']
  const child = spawn('prometheus', args, { cwd: folder, stdio: ['ignore', 'ignore', 'pipe'] })
  const exited = once(child, 'exit')
  t.after(() => (child.kill('SIGKILL'), exited))
  let log = ''
  child.stderr.setEncoding('utf8').on('data', (text) => (log += text))
  const address = await eventually('Prometheus to start', () => {
    if (child.exitCode !== null) throw new Error(log)
    return log.includes('Server is ready') && /"Listening on".*address=(\S+)/.exec(log)?.[1]
  })

  /** An instant query's result, as each series' labels with its `value`. */
  return async function query(expr) {
    const reply = await fetch(`http://${address}/api/v1/query`, {
      method: 'POST',
      body: new URLSearchParams({ query: expr }),
    })
    const { data, error } = await reply.json()
    if (error) throw new Error(`${error} in ${expr}`)
    return data.result.map(({ metric, value }) => ({ ...metric, value: Number(value[1]) }))
  }
}
