// The code of the thread that `socket-thread.ts` starts.
import { type MessagePort, parentPort } from 'node:worker_threads'
import { FramePool } from './frame-pool.js'
import { type Endpoint, frameSocket } from './frame-socket.js'

/** Bytes sent to the port are written to the socket, and closing the one closes the other. */
export interface Opening {
  endpoint: Endpoint
  port: MessagePort
}

export type Report =
  | { kind: 'connected' }
  | { kind: 'frame'; frame: Uint8Array }
  /** An error's `code` would not survive the crossing. */
  | { kind: 'failed'; message: string; code: string | undefined }

const frames = new FramePool()

function open({ endpoint, port }: Opening): void {
  const report = (what: Report): void => port.postMessage(what)
  // A frame too large for the pool would be copied.
  const receive = (frame: Buffer): void =>
    port.postMessage(
      { kind: 'frame', frame } satisfies Report,
      frame.buffer instanceof ArrayBuffer ? [frame.buffer] : [],
    )
  const socket = frameSocket(endpoint, { connected: () => report({ kind: 'connected' }), receive }, (bytes) =>
    frames.take(bytes),
  )
  socket.on('error', ({ message, code }: NodeJS.ErrnoException) => report({ kind: 'failed', message, code }))
  socket.on('close', () => port.close())
  port.on('message', (bytes: Uint8Array) => socket.write(bytes))
  port.on('close', () => socket.destroy())
}

parentPort!.on('message', (order: Opening | SharedArrayBuffer) =>
  order instanceof SharedArrayBuffer ? frames.give(order) : open(order),
)
