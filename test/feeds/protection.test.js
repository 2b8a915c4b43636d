import assert from 'node:assert/strict'
import { createHmac } from 'node:crypto'
import { mkdirSync, readdirSync, readFileSync, renameSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { gzipSync } from 'node:zlib'
import { alter } from '#src/operations/alter/alter.js'
import { resetTables } from '#src/operations/reset/reset-tables.js'
import { run } from '#src/operations/run/run.js'
import { feedIn } from '../support/feed.js'
import { servicesIn } from '../support/in-process.js'
import { interceptCommits } from '../support/recovery.js'
import { scratch } from '../support/scratch.js'

const MARKER = 'xxPLANTEDxx'
const HASH_KEY = 'a-key-for-hashing'
const hashOf = (text) => createHmac('sha256', HASH_KEY).update(text).digest('hex')
/** Plain, and as base64 has it at each alignment. */
const SPELLINGS = [MARKER, ...[0, 1, 2].map((skip) => Buffer.from(MARKER.slice(skip, skip + 9)).toString('base64'))]

function protectedFeed(table) {
  const feed = feedIn({ t: table }, { name: 'shop', hashKey: HASH_KEY })
  feed.settings.source.keepIn = { path: 'restricted' }
  return feed
}

function filesWithMarker(folder) {
  return readdirSync(folder, { recursive: true }).filter((name) => {
    const text = statSync(join(folder, name)).isFile() ? readFileSync(join(folder, name), 'latin1') : ''
    return SPELLINGS.some((spelling) => text.includes(spelling))
  })
}

test('an original is in keepIn and nowhere else, during a load or after it', async (t) => {
  const feed = protectedFeed({
    key: ['email'],
    hash: ['email', 'contacts.mail'],
    exclude: ['ssn', 'contacts.phone'],
    explode: ['contacts'],
    columns: { ssn: 'bigint' },
  })
  const temporary = scratch()
  const before = process.env.TMPDIR
  t.after(() => (before ? (process.env.TMPDIR = before) : delete process.env.TMPDIR))
  process.env.TMPDIR = temporary
  const contacts = [{ name: 'Al', phone: MARKER, mail: MARKER }]
  const row = JSON.stringify({ email: MARKER, ssn: MARKER, contacts })
  feed.put({
    't/1/a.jsonl.gz': gzipSync(`${row}\n{"ssn":"${MARKER}"}\n{"ssn":${MARKER}}\n`),
    't/2/a.csv': `Title\n\nemail,ssn,n\nb${MARKER},${MARKER},1\n${MARKER},"${MARKER}\n,${MARKER},2\nc${MARKER},1,3\n`,
    't/3/a.csv': `${MARKER}@a.example,${MARKER},1\n`,
    't/4/a.json': `[{"ssn": ${MARKER}}]`,
  })
  const said = []
  const log = Object.fromEntries(
    ['debug', 'info', 'warn', 'error'].map((level) => [level, (...parts) => said.push(parts)]),
  )
  const services = servicesIn(feed.folder, feed.settings, { log })
  const [open, during] = [services.destination, []]
  services.destination = async () => {
    const destination = await open.call(services)
    interceptCommits(destination, (apply) => (during.push(filesWithMarker(temporary)), apply()))
    return destination
  }
  const { deadLetters, stopped } = await run(services, { once: true })

  assert.deepEqual([deadLetters, during.length > 0, during.flat()], [4, true, []])
  assert.match(stopped.get('dbo.t').message, /t\/3\/a.csv[^]*t\/4\/a.json/)
  assert.ok(
    !JSON.stringify([
      said,
      stopped.get('dbo.t').message,
      await feed.rows('*'),
      await feed.rows('*', 't_contacts'),
    ]).includes(MARKER),
  )
  assert.deepEqual(filesWithMarker(join(feed.folder, 'data')), [])
  assert.ok(filesWithMarker(join(feed.folder, 'restricted')).includes('Files/shop/t/2/a.csv'))
  assert.deepEqual(await feed.rows('email, entry_value', 't_contacts'), [
    `${hashOf(MARKER)}|{"name":"Al","mail":"${hashOf(MARKER)}"}`,
  ])
})

test('a table that protects values needs keepIn, with what was kept before moved there', async () => {
  const feed = feedIn({}, { name: 'shop' })
  await feed.load({ 't/1/a.csv': 'id,ssn\n1,2\n' })
  feed.settings.tableDefaults = { exclude: ['ssn'] }
  await assert.rejects(feed.load({ 't/2/a.csv': 'id,ssn\n2,3\n' }), /keeps its files as they came.*keepIn/)
  feed.settings.source.keepIn = { path: 'restricted' }
  await assert.rejects(feed.load(), /data\/Files\/shop\/t still has files.*restricted\/Files\/shop\/t/)
  mkdirSync(join(feed.folder, 'restricted/Files'), { recursive: true })
  renameSync(join(feed.folder, 'data/Files/shop'), join(feed.folder, 'restricted/Files/shop'))
  assert.equal((await feed.load()).applied, 1)
})

test('a column that is protected whole cannot be exploded, and include does not let an apology in', async () => {
  await assert.rejects(
    protectedFeed({ key: ['id'], exclude: ['tags'], explode: ['tags'] }).load(),
    /explode cannot copy/,
  )
  const feed = protectedFeed({ include: ['id'] })
  await feed.load({ 't/1/a.csv': 'id,ssn\n1,2\n' })
  await assert.rejects(feed.load({ 't/1/a.csv': 'Not today\n' }), /error message/)
})

test('a key that where has removed stays out of a table and its child when an older period comes late', async () => {
  const feed = feedIn({ t: { key: ['Id'], where: "region = 'EU'", explode: ['tags'], naming: 'snake_case' } })
  await feed.load({ 't/2/a.csv': 'Id,region,tags\n1,US,[1]\n2,EU,[2]\n' })
  await feed.load({ 't/1/a.csv': 'Id,region,tags\n1,EU,[3]\n3,EU,[4]\n4,US,[5]\n' })
  assert.deepEqual(
    [await feed.rows('id'), await feed.rows('id, entry_value', 't_tags')],
    [
      ['2', '3'],
      ['2|2', '3|4'],
    ],
  )
})

test('alter does not leave newly protected values in a child table, and names the reset that removes them', async () => {
  for (const rules of [{ exclude: ['tags.phone'] }, { hash: ['id'] }]) {
    const feed = protectedFeed({ key: ['id'], explode: ['tags'] })
    await feed.load({ 't/1/a.jsonl': JSON.stringify({ id: 'a', tags: { phone: MARKER, fax: 1 } }) })
    Object.assign(feed.settings.tables.t, rules)
    const services = () => servicesIn(feed.folder, feed.settings)
    await assert.rejects(alter(services(), 'dbo.t'), /child table for tags would keep the old values.*reset/)
    await resetTables(services(), ['dbo.t'], {})
    await feed.load()
    const id = rules.hash ? hashOf('a') : 'a'
    assert.deepEqual(await feed.rows('id, entry_key', 't_tags'), [`${id}|fax`, ...(rules.hash ? [`${id}|phone`] : [])])
  }
})
