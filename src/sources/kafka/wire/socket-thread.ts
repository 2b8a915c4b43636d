import { Writable } from 'node:stream'
import { MessageChannel, Worker } from 'node:worker_threads'
import { free } from '../../../core/record-memory.js'
import { FETCH_BYTES } from './frame-pool.js'
import type { Endpoint, FrameHandler } from './frame-socket.js'
import type { Opening, Report } from './socket-worker.js'

/** It makes little but garbage. */
const YOUNG_HEAP_MIB = 2

let thread: Worker | undefined

/** Starts the process's one thread for fetching, if it is not running. Only open sockets keep the process alive. */
export function socketThread(): Worker {
  if (thread) return thread
  thread = new Worker(new URL('socket-worker.js', import.meta.url), {
    execArgv: [],
    resourceLimits: { maxYoungGenerationSizeMb: YOUNG_HEAP_MIB },
  })
  thread.unref()
  return thread
}

/** Like `frameSocket`, but read and decrypted on another thread, which leaves this one to decode. */
export function threadedSocket(endpoint: Endpoint, handler: FrameHandler): Writable {
  const { port1: near, port2: far } = new MessageChannel()
  const socket = new Writable({
    write(bytes: Buffer, _encoding, done) {
      near.postMessage(bytes)
      done()
    },
    destroy(error, done) {
      near.close()
      done(error)
    },
  })
  near.on('message', (report: Report) => {
    if (socket.destroyed) return
    if (report.kind === 'connected') handler.connected()
    else if (report.kind === 'frame') handler.receive(Buffer.from(report.frame.buffer, 0, report.frame.length))
    else socket.destroy(Object.assign(new Error(report.message), { code: report.code }))
  })
  near.on('close', () => socket.destroy())
  socketThread().postMessage({ endpoint, port: far } satisfies Opening, [far])
  return Object.assign(socket, { unref: () => near.unref() })
}

/** Takes any view of a frame, once, when nothing reads that frame any more. */
export function recycleFrame({ buffer }: Buffer): void {
  if (buffer instanceof SharedArrayBuffer) socketThread().postMessage(buffer)
  else if (buffer.byteLength > FETCH_BYTES) free(buffer)
}
