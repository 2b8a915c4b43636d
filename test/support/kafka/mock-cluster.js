import { spawn, spawnSync } from 'node:child_process'
import { eventually } from '../cli.js'

/** A reason to skip, or false. */
export const NO_KCAT = Boolean(spawnSync('kcat', ['-V']).error) && 'kcat is not installed'

/** librdkafka's mock cluster, a second opinion on the protocol. It makes a topic of 4 partitions when asked for one. */
export async function startMockCluster(t, nodes = 1) {
  const child = spawn('kcat', ['-P', '-b', '', '-t', 'idle', '-X', `test.mock.num.brokers=${nodes}`])
  t.after(() => child.kill('SIGKILL'))
  let said = ''
  child.stderr.on('data', (text) => (said += text))
  return eventually('the mock cluster', () => said.match(/127\.0\.0\.1:\d+/g))
}
