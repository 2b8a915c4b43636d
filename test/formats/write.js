// Usage: node test/formats/write.js FOLDER
// Has this build write each stored format into a new folder. Run it when a format's number rises. The folders that
// are there already stand for what users have stored, and never change.
import { cpSync, mkdirSync } from 'node:fs'
import { EventEmitter } from 'node:events'
import { join } from 'node:path'
import { systemClock } from '#src/core/clock.js'
import { FolderLake } from '#src/lake/folder-lake.js'
import { erase } from '#src/operations/erase/erase.js'
import { pruneTable } from '#src/operations/prune/prune.js'
import { topicTableOf } from '#src/operations/shared/topic-table.js'
import { msAt } from '../support/day-two.js'
import { servicesIn } from '../support/in-process.js'
import { change } from '../support/debezium.js'
import { event } from '../support/logged-event.js'
import { eventTable, lakeSource, NOON } from '../support/reading.js'
import { scratch } from '../support/scratch.js'
import { NOTES } from './notes.js'
import { feedSite, lakehouseSite, SHAPED_RECORDS, shapedSite, site, syncSite, WRITTEN_MS } from './site.js'

const [folder] = process.argv.slice(2)
mkdirSync(folder)
const fileFor = (name) => join(folder, `${name}.yaml`)
const untilExit = { after() {} }
const row = (id, v, more) => ({ ...change('u', { id, v }), timestampMs: WRITTEN_MS, ...more })
const startedMs = Date.now()
systemClock.nowMs = () => WRITTEN_MS + Date.now() - startedMs

const warehouse = site({ mode: 'append' })
await warehouse.load([row(1, 'a'), row(2, 'b', { partition: 1 }), change('d', { id: 1 })])
await warehouse.save(fileFor('warehouse'))

const letters = site({ mode: 'history' })
await letters.load([row(1, 'a'), row(1, 'b', { key: null }), row(2, 'c', { key: null }), row(3, 'd', { key: null })])
await letters.load([row(null, 'Größe', { key: null, headers: { trace: '7' } })])
await letters.discard({ offset: 2 })
letters.settings.tables.t.key = ['id']
await letters.replay()
delete letters.settings.tables.t.key
await letters.load([row(4, 'e', { key: null })])
await letters.save(fileFor('dead-letters'))

const stopped = site()
await stopped.load([row(1, 'a'), row(2, 'b', { partition: 1 })])
stopped.add([row(3, 'c', { key: '{"code":3}' })])
await stopped.run()
await stopped.save(fileFor('stop'))

// In the middle of Debezium's repeats, with a second table in the topic.
const order = site({ mode: 'history' })
const logged = (id, v, at, more) => event('u', id, v, at, { partition: id % 2, table: `t_${id}`, ...more })
await order.load([logged(1, 'a', 1), logged(2, 'b', 2), logged(1, 'c', 3), logged(2, 'b', 2, { sent: 60 })])
await order.save(fileFor('order'))

const shaped = shapedSite()
await shaped.load(SHAPED_RECORDS)
await shaped.save(fileFor('shaping'))

const commands = site()
await commands.load([event('c', 1, 'old', 1), event('c', 2, 'erased', 8), event('c', 3, 'kept', 9)])
await commands.use((resources) => pruneTable(topicTableOf(resources, 't'), msAt(5)))
await erase(servicesIn(commands.folder, commands.settings), 'dbo.t', [['id', '2']])
await commands.save(fileFor('commands'))

for (const [name, { table, more, write }] of Object.entries(NOTES)) {
  const noted = site(table, more)
  await write(noted)
  await noted.save(fileFor(name))
}

const reset = site({ mode: 'append' })
await reset.load([row(1, 'former'), row(2, 'former')])
reset.recreate([row(7, 'skipped'), row(8, 'a', { timestampMs: WRITTEN_MS + 1 })])
await reset.reset({ acceptGap: true, from: WRITTEN_MS + 1 })
await reset.load()
await reset.save(fileFor('reset'))

const lakehouse = await lakehouseSite(untilExit)
await lakehouse.load([row(1, 'a'), row(2, 'b')])
await lakehouse.save(fileFor('lakehouse'))

// As if the process died with the rows delivered, and its lease still held.
const [sync, events, atDeath] = [syncSite(), new EventEmitter(), scratch()]
await eventTable(lakeSource({}, sync.folder)).write([
  [1, NOON, 'a'],
  [2, NOON, 'b'],
])
events.on('synced', () => cpSync(join(sync.folder, 'data', 'Files'), join(atDeath, 'Files'), { recursive: true }))
await sync.runWith({ events })
await sync.save(fileFor('sync'), new FolderLake(atDeath))

const feed = await feedSite(untilExit, { perDay: 1000, perMinute: 60 })
await feed.runWith({ clock: feed.clock })
await feed.save(fileFor('feed'))
process.exit(0)
