import assert from 'node:assert/strict'
import { test } from 'node:test'
import { assign } from '#src/sources/kafka/group/assigner.js'
import { seeded } from '../support/random.js'

const groupOf = (ids, topics, before = new Map()) =>
  ids.map((id) => ({ id, topics, held: before.get(id) ?? new Map() }))
const ownersOf = (shares, topic) => [...shares].filter(([, share]) => share.has(topic)).map(([id]) => id)
const spreadOf = (numbers) => Math.max(...numbers) - Math.min(...numbers)

function checkShares(shares, topics, why) {
  for (const [topic, count] of topics) {
    const parts = ownersOf(shares, topic).map((id) => shares.get(id).get(topic))
    assert.deepEqual(parts, [[...Array(count).keys()]], `whole tables, ${why}`)
  }
  const loads = [...shares.values()].map(({ size }) => size)
  assert.ok(spreadOf(loads) <= 1, `tables evenly, ${why}`)
  assert.equal(loads.filter(Boolean).length, Math.min(shares.size, topics.size), `nobody idles needlessly, ${why}`)
}

/** Each member may keep an even share of its tables, and some of them one more. */
function fewestMoves(before, ids, topics) {
  const kept = ids.map((id) => [...(before.get(id)?.keys() ?? [])].filter((topic) => topics.has(topic)).length)
  const [even, odd] = [Math.floor(topics.size / ids.length), topics.size % ids.length]
  const allowed = kept.sort((a, b) => b - a).map((count, rank) => Math.min(count, even + Number(rank < odd)))
  return topics.size - allowed.reduce((sum, count) => sum + count, 0)
}

test('shares stay whole, even and sticky as members, tables and partitions come and go', () => {
  for (let seed = 1; seed <= 100; seed++) {
    const random = seeded(seed)
    const addTopic = () => topics.set(`t${random.below(1e6)}`, 1 + random.below(6))
    const topics = new Map()
    for (let left = 1 + random.below(random.pick([3, 15])); left > 0; left--) addTopic()
    let [ids, before] = [['first'], new Map()]
    for (let step = 0; step < 20; step++) {
      const [why, roll, topic] = [`seed ${seed} step ${step}`, random(), random.pick([...topics.keys()])]
      if (roll < 0.45) ids = [...ids, `m${random.below(1e9)}`]
      else if (roll < 0.7 && ids.length > 1) ids = ids.toSpliced(random.below(ids.length), 1)
      else if (roll < 0.8) addTopic()
      else if (roll < 0.9 && topics.size > 1) topics.delete(topic)
      else topics.set(topic, topics.get(topic) + 1)

      const shares = assign(groupOf(ids, topics, before))
      checkShares(shares, topics, why)
      assert.deepEqual(assign(groupOf(ids.toReversed(), topics, shares)), shares, `nothing moves for nothing, ${why}`)
      const moved = [...topics.keys()].filter((each) => !before.get(ownersOf(shares, each)[0])?.has(each))
      assert.equal(moved.length, fewestMoves(before, ids, topics), `as few moves as can be, ${why}`)
      before = shares
    }
  }
})

test('a member gets only topics that it reads, as while a new connector file is rolled out', () => {
  const shares = assign([
    ...groupOf(['old'], new Map([['a', 2]])),
    ...groupOf(['new'], new Map(Object.entries({ a: 3, b: 1, c: 1 }))),
  ])
  assert.deepEqual(Object.fromEntries(shares.get('old')), { a: [0, 1, 2] })
  assert.deepEqual(Object.fromEntries(shares.get('new')), { b: [0], c: [0] })
})
