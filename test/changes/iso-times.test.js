import assert from 'node:assert/strict'
import { test } from 'node:test'
import { ISO } from '#src/changes/values/iso-times.js'
import { seeded } from '../support/random.js'

/** Between digits, which must not be taken for part of it. */
function read(kind, text) {
  const moment = ISO[kind](Buffer.from(`1${text}1`), 1, text.length + 1)
  return moment && [moment.seconds, moment.nanos]
}

test('every spelling of an instant gives what Date gives', () => {
  const random = seeded(1)
  const pair = (value) => String(value).padStart(2, '0')
  for (let round = 0; round < 20_000; round++) {
    const ms = random.pick([1e12, 1e14, 8e15]) * (2 * random() - 1)
    const local = new Date(ms).toISOString().slice(0, -1)
    const [sign, hours, minutes] = [random.pick('+-'), pair(random.below(24)), pair(random.below(60))]
    const offset = `${sign}${hours}:${minutes}`
    const [zone, plain] = random.pick([
      ...['', 'Z', 'z', ' UTC', 'utc'].map((each) => [each, 'Z']),
      ...[offset, ` ${offset}`, offset.replace(':', ''), `${offset}:00`].map((each) => [each, offset]),
      [sign + hours, `${sign}${hours}:00`],
    ])
    const text = local.replace('T', random.pick('Tt ')).replace('.', random.pick('.,')) + zone
    const expected = Date.parse(local + plain)
    const seconds = Math.floor(expected / 1000)
    assert.deepEqual(read('timestamp', text), [seconds, (expected - seconds * 1000) * 1e6], text)
  }
})

test('parts may be left out from the right', () => {
  assert.deepEqual(read('timestamp', '2000-02-29'), [951_782_400, 0])
  assert.deepEqual(read('timestamp', '1970-01-02 +01'), [82_800, 0])
  assert.deepEqual(read('timestamp', '1970-01-01 00:01'), [60, 0])
  assert.deepEqual(read('time', '00:00:01.123456789'), [1, 123_456_789])
  assert.deepEqual(read('time', '00:30+01:00'), [84_600, 0])
})

test('what is no instant is refused', () => {
  const days = ['1900-02-29', '2023-04-31', '2023-00-10', '2023-13-01', '2023-01-00', '23-01-01', '12023-01-01', '']
  const clocks = [
    '',
    '10',
    '24:00',
    '10:60',
    '10:00:60',
    '10:00:',
    '10:00:00.',
    '10:00:00.1234567890',
    '1:00',
    '10:00.5',
  ]
  const zones = [' ', ' Z', 'ZZ', 'UT', '+', '+1', '+24', '+01:', '+01:6', '+01:60', '+010', 'CET']
  for (const day of days) assert.equal(read('timestamp', day), undefined, day)
  for (const clock of [...clocks, ...zones.map((zone) => `10:00${zone}`)]) {
    assert.equal(read('time', clock), undefined, clock)
    assert.equal(read('timestamp', `2023-01-01T${clock}`), undefined, clock)
  }
})
