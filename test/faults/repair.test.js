// verify --database --repair against a real Postgres, beside a running connector, struck at its commits.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { withResources } from '#src/operations/shared/resources.js'
import { startPostgres } from '../support/databases.js'
import { servicesIn } from '../support/in-process.js'
import { tableRows } from '../support/model.js'
import { needs } from '../support/programs.js'
import { writeConnector } from '../support/cli.js'
import { runningConnector, STEPS } from './struck-command.js'

for (const [into, { ready, commit }] of Object.entries(STEPS))
  test(
    `a repair of a ${into} that is killed, outrun and not answered leaves it equal to its source`,
    needs('postgres'),
    async (t) => {
      const server = await startPostgres()
      t.after(() => server.stop())
      const { url, sql } = await server.create('shop')
      const { folder, settings, topic, change, fired, struck } = await runningConnector(t, into)
      writeConnector(folder, { ...settings, database: { url, lag: '0s', sourceTables: { [topic]: 'public.t' } } })
      const rows = () =>
        withResources(servicesIn(folder, settings), async ({ destination }) =>
          (await tableRows(destination)).map(({ id, v }) => `${id}=${v}`).sort(),
        )
      const repair = (faults) => struck(['verify', '--database', '--repair'], faults)
      const [before, after] = ['before', 'after'].map((when) => ({ ...commit, when }))

      await sql("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (2, 'old')")
      await repair({ 'kill before the commit': [before, (kill) => kill().then(() => 'drop')] })
      assert.deepEqual(await rows(), ['0=new'])
      await repair({ 'kill after the commit': [after, (kill) => kill().then(() => undefined)] })
      assert.deepEqual(await rows(), ['2=old'])

      await sql("INSERT INTO t VALUES (3, 'old'), (4, 'old'), (5, 'old')")
      const outrun = () =>
        sql("UPDATE t SET v = 'new' WHERE id = 3; DELETE FROM t WHERE id = 4").then(() => change(3, 4))
      const { code, stdout, stderr } = await repair({
        'a load changes its keys': [ready, outrun],
        'lost reply': [after, () => 'drop'],
      })
      assert.deepEqual([fired.length, code, await rows()], [4, 0, ['2=old', '3=new', '5=old']], stdout + stderr)
      assert.match(stdout, /Repaired 1 row\./)
    },
  )
