import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { join } from 'node:path'
import { test } from 'node:test'
import { loadConnector } from '#src/config/load.js'
import { tableSettings } from '#src/config/table-settings.js'
import { scratch } from '../support/scratch.js'

const VALID = `name: shop
source:
  type: kafka
  brokers: [localhost:9092]
  topics: [shop.public.orders]
destination:
  type: warehouse
  path: data
`

function saved(content) {
  const file = join(scratch(), 'shop.yaml')
  writeFileSync(file, content)
  return file
}

const orders = (settings) => `${VALID}tables:\n  shop.public.orders:\n    ${settings}\n`

const MISTAKES = [
  [
    'an unknown key',
    `${VALID}batch:\n  maxRecord: 5\n`,
    /line 10: batch\.maxRecord: unknown key; expected one of maxRecords,/,
  ],
  ['a missing key', VALID.replace('name: shop\n', ''), /line 1: name: is missing; expected text/],
  [
    'an unknown source type',
    VALID.replace('kafka', 'kafak'),
    /line 3: source\.type: expected one of kafka, file, feed/,
  ],
  ['a duration with no unit', `${VALID}batch: { every: 5 }\n`, /line 9: batch\.every: expected a duration such as/],
  ['an unknown mode', orders('mode: merge'), /line 11: .*mode: expected one of upsert, soft-delete, history, append/],
  ['an unknown column type', orders('columns: { a: money }'), /line 11: .*columns\.a: expected one of text, int/],
  ['an unquoted decimal in braces', orders('columns: { a: decimal(18,2) }'), /quote it: "decimal\(18,2\)"/],
  [
    'an excluded key column',
    orders('{ key: [id], exclude: [ID] }'),
    /line 10: .*is in key, so include and exclude must keep it/,
  ],
  ['a table name with three parts', orders('name: a.b.c'), /line 10: .*cannot name a table/],
  [
    'settings for a topic that is not read',
    `${VALID}tables:\n  orders: {}\n`,
    /line 10: tables\.orders: expected one of the source's topics/,
  ],
  [
    'two topics for one table',
    VALID.replace('orders]', 'orders, crm.Orders]'),
    /line 5: .*would both load into dbo\.Orders/,
  ],
  [
    'an unset variable',
    VALID.replace('data', '${NOT_SET_ANYWHERE}'),
    /line 8: destination\.path: the environment variable NOT_SET_ANYWHERE is not set/,
  ],
  ['a tab for indentation', VALID.replace('  path', '\tpath'), /line 8: not valid YAML.*Indent with spaces/],
  ['a no-break space, as web pages have', VALID.replace(': ', ':\u00a0'), /line 1: not valid YAML.*an ordinary space/],
  ['a repeated key', `${VALID}name: other\n`, /line 9: not valid YAML: Map keys must be unique/],
  ['an alias of itself', `${VALID}tables: &a { t: *a }\n`, /alias cannot be expanded/],
  ['a second document', `${VALID}---\n${VALID}`, /line 9: a second document starts here/],
  ['a number for text', orders('key: [2024]'), /key\.0: expected text; put it in quotes/],
  ['a wildcard among topics', VALID.replace('orders]', '*]'), /line 5: .*use topicPattern/],
  ['a name as T-SQL quotes it', orders('name: "[dbo].[orders]"'), /brackets or curly quotes would be part/],
  ['a name in curly quotes', orders('name: “dbo.orders”'), /brackets or curly quotes would be part/],
  ["a feed's setting on a topic", orders('explode: [tags]'), /line 11: .*explode: is for a source of type feed/],
  ['a colon with no space', `${VALID}metrics: { port:9464 }`, /line 9: metrics\.port: needs a space after its colon/],
  ['a value in place of a section', `${VALID}metrics: 9464`, /line 9: metrics: expected a map.*keys are port, host$/],
  ['an empty identity', `${VALID}identity:\n`, /line 9: identity: expected a map/],
  ['an empty file', '', /expected a map of settings/],
  ['UTF-16', Buffer.from(`\ufeff${VALID}`, 'utf16le'), /not UTF-8/],
]

for (const [name, content, message] of MISTAKES) {
  test(`names the cause of ${name}`, () => assert.rejects(loadConnector(saved(content)), { code: 'USAGE', message }))
}

test('paths are relative to the file, however it was saved', async () => {
  for (const content of [
    VALID,
    `\ufeff${VALID.replaceAll('\n', '\r\n')}`,
    VALID.replaceAll('\n', '\r'),
    `# title\n\n---\n${VALID}\n\n`,
    `${VALID}batch:\ntables:\n  # none yet\n`,
  ]) {
    const file = saved(content)
    assert.equal((await loadConnector(file)).destination.path, join(file, '..', 'data'))
  }
})

test('a path that starts with ~ is in the home folder', async () => {
  assert.equal((await loadConnector(saved(VALID.replace('data', '~/data')))).destination.path, join(homedir(), 'data'))
})

test('a variable stays one value, and can give a number', async () => {
  Object.assign(process.env, { TEST_FOLDER: 'a\nname: other # ${X}', TEST_PORT: '9464' })
  const content =
    VALID.replace('data', '${TEST_FOLDER}') + 'metrics: { port: "${TEST_PORT}", host: "${TEST_HOST:-::1}" }\n'
  const { name, destination, metrics } = await loadConnector(saved(content))
  assert.equal(name, 'shop')
  assert.ok(destination.path.endsWith(process.env.TEST_FOLDER))
  assert.deepEqual(metrics, { port: 9464, host: '::1' })
})

test('a mistake never quotes the value', async () => {
  for (const line of [
    'schemaRegistry: { url: hunter2-secret }',
    'schemaRegistry: "hunter2-secret',
    'sasl: { password:hunter2 }',
    'tls: *hunter2',
    'tls: |hunter2',
  ]) {
    const attempt = loadConnector(saved(VALID.replace('  topics', `  ${line}\n  topics`)))
    await assert.rejects(attempt, ({ message }) => !message.includes('hunter2'))
  }
})

test("a table's own settings win over tableDefaults, and exclusions add up", async () => {
  const defaults = 'tableDefaults: { name: "{schema}.{database}_{table}", mode: history, exclude: [ssn], every: 2m }\n'
  const connector = await loadConnector(saved(orders('{ mode: upsert, exclude: [card] }') + defaults))
  const { table, mode, exclude, everyMs } = tableSettings(connector, 'shop.public.orders')
  assert.deepEqual(
    [table, mode, exclude, everyMs],
    [{ schema: 'public', name: 'shop_orders' }, 'upsert', ['ssn', 'card'], 120_000],
  )
  assert.equal(tableSettings(connector, 'constructor').mode, 'history')
})
