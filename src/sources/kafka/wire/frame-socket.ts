import { connect, isIP, type OnReadOpts, type Socket } from 'node:net'
import { connect as connectTls, type SecureContextOptions } from 'node:tls'

/** The most that one response, or one batch once decompressed, may hold. */
export const MAX_BATCH_BYTES = 256 * 2 ** 20
const SIZE_BYTES = 4
const CORRELATION_ID_BYTES = 4
const KEEP_ALIVE_MS = 60_000

/** Plain data, which can be sent to another thread. */
export interface Endpoint {
  host: string
  port: number
  ssl: Pick<SecureContextOptions, 'ca' | 'cert' | 'key' | 'passphrase'> | undefined
}

export interface FrameHandler {
  connected(): void
  /** One whole response, size first. */
  receive(frame: Buffer): void
}

/** A socket that reads each response straight into a buffer of its size, so that its bytes are never copied. */
export function frameSocket(
  { host, port, ssl }: Endpoint,
  handler: FrameHandler,
  allocate: (bytes: number) => Buffer = Buffer.allocUnsafe,
): Socket {
  const size = Buffer.alloc(SIZE_BYTES)
  let target: Buffer = size
  let filled = 0

  function startFrame(): void {
    const bytes = size.readUInt32BE()
    if (bytes < CORRELATION_ID_BYTES || bytes > MAX_BATCH_BYTES) {
      socket.destroy(new Error(`its reply is not Kafka's, or is over ${MAX_BATCH_BYTES / 2 ** 20} MiB`))
      filled = 0
      return
    }
    target = allocate(SIZE_BYTES + bytes)
    size.copy(target)
  }

  function endFrame(): void {
    const frame = target
    target = size
    filled = 0
    handler.receive(frame)
  }

  const onread: OnReadOpts = {
    buffer: () => target.subarray(filled),
    callback(bytes) {
      filled += bytes
      if (filled < target.length) return true
      if (target === size) startFrame()
      else endFrame()
      return true
    },
  }
  const address = { host, port, onread }
  const socket: Socket = ssl
    ? connectTls({ ...address, servername: isIP(host) ? undefined : host, ...ssl }, handler.connected)
    : connect(address, handler.connected)
  return socket.setNoDelay().setKeepAlive(true, KEEP_ALIVE_MS)
}
