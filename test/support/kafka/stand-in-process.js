// The stand-in in a process of its own, so that it answers however busy its caller is.
import { fork } from 'node:child_process'
import { once } from 'node:events'
import { fileURLToPath } from 'node:url'
import { KafkaStandIn } from './stand-in.js'

const THIS_FILE = fileURLToPath(import.meta.url)

/** Gives `brokers`, `pid`, `close`, and the stand-in's `stop`, `resume` and `restart`, to be called one at a time. */
export async function startStandInProcess(options = {}) {
  const child = fork(THIS_FILE, [JSON.stringify(options)], { execArgv: [] })
  const [brokers] = await once(child, 'message')
  const remote = (method) => async (nodeId) => {
    child.send({ method, nodeId })
    await once(child, 'message')
  }
  const close = () => void child.kill()
  return { brokers, pid: child.pid, stop: remote('stop'), resume: remote('resume'), restart: remote('restart'), close }
}

if (process.argv[1] === THIS_FILE) {
  const kafka = await KafkaStandIn.start(JSON.parse(process.argv[2]))
  process.on('message', ({ method, nodeId }) => kafka[method](nodeId).then(() => process.send('done')))
  process.on('disconnect', () => process.exit())
  process.send(kafka.brokers)
}
