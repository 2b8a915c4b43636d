import assert from 'node:assert/strict'
import { test } from 'node:test'
import { erase } from '#src/operations/erase/erase.js'
import { UNAVAILABLE } from '../support/debezium.js'
import { servicesIn } from '../support/in-process.js'
import { contentOf, event, shapedSite } from '../support/shaping.js'

const ERASED = 'kim@example.test'
const keyChange = () => [
  event('c', { id: ERASED, body: 'long' }),
  { ...event('d', { id: ERASED }), headers: ['__debezium.newkey', '{"id":"new"}'] },
  { ...event('c', { id: 'new', body: UNAVAILABLE }), headers: ['__debezium.oldkey', `{"id":"${ERASED}"}`] },
]

async function erases(site, folder) {
  assert.ok((await contentOf(folder)).includes(ERASED))
  await erase(servicesIn(site.folder, site.settings), 'dbo.t', [['id', ERASED]])
  assert.ok(!(await contentOf(folder)).includes(ERASED))
}

test('an erased key is not left in a delete that waits for its create', async () => {
  const site = shapedSite({}, 'lakehouse')
  await site.load(keyChange().slice(0, 2))
  await erases(site, site.settings.destination.path)
})

test("an erased key is not left as an archived row's former key", async () => {
  const site = shapedSite({})
  site.settings.destination.archive = true
  const [insert, ...change] = keyChange()
  await site.load([insert])
  await site.load(change)
  await erases(site, `${site.settings.destination.path}/Files`)
  assert.deepEqual(await site.rows('id, body'), ['new|long'])
})
