// Real Postgres and MySQL servers on loopback, each in a folder of its own. `.ci/tools` installs them.
import { execFile, spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { chownSync } from 'node:fs'
import { createServer } from 'node:net'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { promisify } from 'node:util'
import mysql from 'mysql2/promise'
import pg from 'pg'
import { scratch } from './scratch.js'

const START_TIMEOUT_MS = 120_000
const NOBODY = 65_534
export const PASSWORD = 'p@ss/word of the reader'

const pathOf = (program) =>
  spawnSync('sh', ['-c', `realpath "$(command -v ${program})"`])
    .stdout.toString()
    .trim()

async function freePort() {
  const server = createServer()
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const { port } = server.address()
  await once(server.close(), 'close')
  return port
}

/** Starts a server, and resolves with its first connection and a way to stop it. */
async function serve(program, args, options, connect, signal) {
  const child = spawn(program, args, { ...options, stdio: ['ignore', 'ignore', 'pipe'] })
  let log = ''
  child.stderr.on('data', (text) => (log = (log + text).slice(-2000)))
  const exited = once(child, 'exit')
  process.prependOnceListener('exit', () => child.kill(signal))
  for (const untilMs = Date.now() + START_TIMEOUT_MS; ; await sleep(50)) {
    const admin = await connect().catch(() => undefined)
    if (admin) return { admin, stop: () => admin.end().then(() => (child.kill(signal), exited)) }
    if (child.exitCode !== null || Date.now() > untilMs) throw new Error(`${program} did not start: ${log}`)
  }
}

/** `create(name)` gives a new database, with `sql(text)` and the `url` of a user who may only read it. */
export async function startPostgres() {
  const [folder, port, program] = [scratch(), await freePort(), pathOf('postgres')]
  // Postgres refuses to run as root.
  const user = process.getuid() ? {} : { uid: NOBODY, gid: NOBODY }
  if (user.uid) chownSync(folder, NOBODY, NOBODY)
  const options = { ...user, cwd: folder }
  const setUp = ['-D', folder, '-U', 'admin', '-A', 'trust', '-E', 'UTF8', '--locale=C', '--no-sync']
  await promisify(execFile)(join(program, '..', 'initdb'), setUp, options)
  const settings = {
    listen_addresses: '127.0.0.1',
    unix_socket_directories: '',
    port,
    fsync: 'off',
    wal_level: 'logical',
  }
  async function connect(database = 'postgres') {
    const client = new pg.Client({ host: '127.0.0.1', port, user: 'admin', database, ssl: false }).on('error', () => {})
    await client.connect()
    return client
  }
  const args = ['-D', folder, ...Object.entries(settings).map(([name, value]) => `--${name}=${value}`)]
  const { admin, stop } = await serve(program, args, options, connect, 'SIGQUIT')
  await admin.query('CREATE USER reader IN ROLE pg_read_all_data')
  async function create(name) {
    await admin.query(`CREATE DATABASE ${name}`)
    const client = await connect(name)
    const url = `postgres://reader:${encodeURIComponent(PASSWORD)}@127.0.0.1:${port}/${name}`
    return { url, sql: (text) => client.query(text) }
  }
  return { create, stop }
}

/** As `startPostgres`. */
export async function startMysql() {
  const [folder, port, program] = [scratch(), await freePort(), pathOf('mysqld')]
  const common = ['--no-defaults', `--datadir=${folder}/data`, ...(process.getuid() ? [] : ['--user=root'])]
  common.push('--innodb-doublewrite=0', '--innodb-flush-method=nosync', '--innodb-redo-log-capacity=16M')
  await promisify(execFile)(program, [...common, '--initialize-insecure'])
  const args = [...common, '--bind-address=127.0.0.1', `--port=${port}`, `--socket=${folder}/socket`, '--mysqlx=0']
  const connect = () => mysql.createConnection({ host: '127.0.0.1', port, user: 'root', multipleStatements: true })
  const { admin, stop } = await serve(
    program,
    [...args, '--performance-schema=0', '--sync-binlog=0'],
    {},
    connect,
    'SIGKILL',
  )
  await admin.query("CREATE USER reader IDENTIFIED BY ?; GRANT SELECT ON *.* TO reader; SET sql_mode = ''", [PASSWORD])
  async function create(name) {
    await admin.query(`CREATE DATABASE ${name}`)
    const url = `mysql://reader:${encodeURIComponent(PASSWORD)}@127.0.0.1:${port}/${name}`
    return { url, sql: (text) => admin.query(`USE ${name}; ${text}`) }
  }
  return { create, stop }
}
