import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { fileURLToPath } from 'node:url'
import { parse } from 'yaml'
import { parseConnector } from '#src/config/load.js'
import { METRICS } from '#src/metrics/catalog.js'
import { generatedFiles } from '../../grafana/source/generated.js'
import { needs } from '../support/programs.js'

const ROOT = fileURLToPath(new URL('../..', import.meta.url))
const read = (path) => readFileSync(join(ROOT, path), 'utf8')
const yaml = (path) => parse(read(path), { merge: true })
const run = (program, ...args) => execFileSync(program, args, { cwd: ROOT, encoding: 'utf8', stdio: 'pipe' })
const FABRIC_ENV = 'deploy/compose/fabric.env.example'
const { rules } = yaml('deploy/prometheus/alerts.yml').groups[0]

test('the dashboard and the table of metrics are what grafana/build.js writes', async () => {
  for (const [path, content] of await generatedFiles()) assert.equal(readFileSync(path, 'utf8'), content, path)
})

test('every panel has a description and a unit, and fits the grid', () => {
  const { panels } = JSON.parse(read('grafana/dashboards/onelake-sync.json'))
  for (const { title, type, description, fieldConfig, gridPos } of panels.filter(({ type }) => type !== 'row')) {
    assert.ok(description && (type === 'table' || fieldConfig.defaults.unit), title)
    assert.ok(gridPos.x + gridPos.w <= 24, title)
  }
})

test('alerts use metrics that exist, and the runbook has each alert and each error code', () => {
  const runbook = read('docs/runbook.md')
  const names = Object.values(METRICS).map(({ name }) => name)
  for (const { alert, expr, annotations } of rules) {
    for (const name of expr.match(/onelake_sync_\w+/g)) assert.ok(names.includes(name), name)
    assert.equal(annotations.runbook_url, `docs/runbook.md#${alert.toLowerCase()}`)
  }
  const codes = read('src/core/errors.ts').match(/(?<=^ {2}(\| )?')[A-Z_]+(?=')/gm)
  assert.ok(codes.includes('WRITE_CONFLICT') && codes.includes('FAILED'))
  for (const heading of [...rules.map(({ alert }) => alert), ...codes])
    assert.ok(runbook.includes(`\n### ${heading}\n`), `docs/runbook.md needs a section for ${heading}`)
})

test('the alert rules pass their unit tests', needs('promtool'), () => {
  assert.match(run('promtool', 'check', 'config', 'deploy/prometheus/prometheus.yml'), /SUCCESS/)
  assert.match(run('promtool', 'test', 'rules', 'deploy/prometheus/alerts.test.yml'), /SUCCESS/)
})

test('the connector files for Compose and Kubernetes are valid, and let Prometheus in', () => {
  for (const [, name, value] of read(FABRIC_ENV).matchAll(/^(FABRIC_\w+)=(.*)$/gm)) process.env[name] = value
  const { port } = yaml('deploy/prometheus/prometheus.yml').scrape_configs[0].dns_sd_configs[0]
  const inKubernetes = parse(yaml('deploy/kubernetes/config.yaml').data['connector.yaml'])
  for (const content of [yaml('deploy/compose/embedded.yaml'), yaml('deploy/compose/fabric.yaml'), inKubernetes])
    assert.deepEqual(parseConnector(content, ROOT).metrics, { host: '0.0.0.0', port })
})

test('the Kubernetes examples run the mounted connector file, and outwait its stop', () => {
  const { stopTimeout } = parseConnector(parse(yaml('deploy/kubernetes/config.yaml').data['connector.yaml']), ROOT)
  const workloads = [yaml('deploy/kubernetes/deployment.yaml'), yaml('deploy/kubernetes/cronjob.yaml').spec.jobTemplate]
  for (const { containers, terminationGracePeriodSeconds } of workloads.map(({ spec }) => spec.template.spec)) {
    assert.equal(containers[0].args[1], `${containers[0].volumeMounts[0].mountPath}/connector.yaml`)
    assert.ok(terminationGracePeriodSeconds * 1000 > stopTimeout)
  }
})

test("Grafana's provisioning points at what Compose runs and mounts", () => {
  const { volumes } = yaml('docker-compose.yml').services.grafana
  const { path } = yaml('grafana/provisioning/dashboards/onelake-sync.yaml').providers[0].options
  assert.ok(volumes.includes(`./grafana/dashboards:${path}:ro`))
  assert.equal(yaml('grafana/provisioning/datasources/prometheus.yaml').datasources[0].url, 'http://prometheus:9090')
})

test('the Compose file is valid, pinned, checked and on loopback', needs('docker-compose'), () => {
  for (const [envFile, destination] of [
    ['/dev/null', 'embedded'],
    [FABRIC_ENV, 'fabric'],
  ]) {
    const { services } = JSON.parse(run('docker-compose', '--env-file', envFile, 'config', '--format', 'json'))
    for (const [name, { image, ports = [], volumes = [], healthcheck }] of Object.entries(services)) {
      if (name !== 'connector') assert.match(image, /:v?\d+\.\d+/)
      assert.ok(healthcheck || name === 'register', name)
      for (const { host_ip } of ports) assert.equal(host_ip, '127.0.0.1')
      for (const { type, source } of volumes) assert.ok(type !== 'bind' || existsSync(source), source)
    }
    assert.equal(services.connector.ports, undefined)
    assert.ok(services.connector.volumes[0].source.endsWith(`${destination}.yaml`))
    if (destination === 'fabric') assert.equal(services.connector.environment.FABRIC_WAREHOUSE, 'Sales')
  }
})

test('the workflow passes actionlint', needs('actionlint'), () => {
  assert.equal(run('actionlint', '.github/workflows/ci.yml'), '')
})

test('the Debezium settings that users copy keep nulls, truncates and exact values', () => {
  const lines = read('connectors/debezium/postgres.properties').matchAll(/^([\w.]+)=(.*)$/gm)
  const properties = Object.fromEntries([...lines].map(([, name, value]) => [name, value]))
  const safe = {
    'skipped.operations': 'none',
    'topic.creation.default.cleanup.policy': 'delete',
    'decimal.handling.mode': 'precise',
    'key.converter.replace.null.with.default': 'false',
    'value.converter': 'org.apache.kafka.connect.json.JsonConverter',
    'value.converter.replace.null.with.default': 'false',
  }
  for (const settings of [properties, JSON.parse(read('deploy/compose/debezium.json'))])
    assert.deepEqual({ ...settings, ...safe }, settings)
})
