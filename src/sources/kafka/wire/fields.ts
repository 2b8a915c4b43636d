// For the requests, and the versions of them, that came after kafkajs. In a version that Kafka calls flexible, lengths
// are varints and each structure ends in tagged fields.
import { SyncError } from '../../../core/errors.js'
import { Encoder } from './kafkajs.js'

const UUID_BYTES = 16

/** Exact up to 2^53, which no offset or time reaches. */
export function readInt64(bytes: Buffer, at: number): number {
  return bytes.readInt32BE(at) * 2 ** 32 + bytes.readUInt32BE(at + 4)
}

export class RequestWriter {
  readonly encoder = new Encoder()
  readonly #isFlexible: boolean

  constructor(isFlexible: boolean) {
    this.#isFlexible = isFlexible
    // These end the header, which kafkajs writes.
    this.tags()
  }

  string(value: string): void {
    if (this.#isFlexible) this.encoder.writeUVarIntString(value)
    else this.encoder.writeString(value)
  }

  uuid(id: string | undefined): void {
    this.encoder.writeBuffer(id ? Buffer.from(id, 'base64url') : Buffer.alloc(UUID_BYTES))
  }

  structures<T>(items: readonly T[] | undefined, write: (item: T) => void): void {
    const length = items?.length ?? -1
    if (this.#isFlexible) this.encoder.writeUVarInt(length + 1)
    else this.encoder.writeInt32(length)
    for (const item of items ?? []) {
      write(item)
      this.tags()
    }
  }

  tags(): void {
    if (this.#isFlexible) this.encoder.writeUVarInt(0)
  }
}

export class ResponseReader {
  readonly frame: Buffer
  readonly #isFlexible: boolean
  #at = 0

  constructor(frame: Buffer, isFlexible: boolean) {
    this.frame = frame
    this.#isFlexible = isFlexible
    this.#skipTags()
  }

  int8(): number {
    return this.frame.readInt8(this.#pass(1))
  }

  int16(): number {
    return this.frame.readInt16BE(this.#pass(2))
  }

  int32(): number {
    return this.frame.readInt32BE(this.#pass(4))
  }

  int64(): number {
    return readInt64(this.frame, this.#pass(8))
  }

  /** As Kafka's tools print it. Zeros mean that there is none. */
  uuid(): string | undefined {
    const bytes = this.#slice(UUID_BYTES)
    return bytes.some(Boolean) ? bytes.toString('base64url') : undefined
  }

  string(): string {
    return this.#slice(this.#isFlexible ? this.#length() : this.int16()).toString()
  }

  bytes(): Buffer {
    return this.#slice(this.#length())
  }

  skipInt32s(): void {
    this.#slice(4 * this.#length())
  }

  structures<T>(read: () => T): T[] {
    const items: T[] = []
    for (let left = this.#length(); left > 0; left--) {
      items.push(read())
      this.#skipTags()
    }
    return items
  }

  #pass(bytes: number): number {
    if (this.#at + bytes > this.frame.length)
      throw new SyncError('UNAVAILABLE', 'Kafka sent a response that is cut short.')
    return (this.#at += bytes) - bytes
  }

  #slice(bytes: number): Buffer {
    return this.frame.subarray(this.#pass(Math.max(bytes, 0)), this.#at)
  }

  #length(): number {
    return this.#isFlexible ? this.#varint() - 1 : this.int32()
  }

  #varint(): number {
    let value = 0
    for (let weight = 1, byte = -1; byte < 0; weight *= 128) value += ((byte = this.int8()) & 0x7f) * weight
    return value
  }

  #skipTags(): void {
    for (let left = this.#isFlexible ? this.#varint() : 0; left > 0; left--) {
      this.#varint() // Tag
      this.#pass(this.#varint())
    }
  }
}
