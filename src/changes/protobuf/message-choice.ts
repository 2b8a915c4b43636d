import type { ByteCursor } from '../avro/byte-cursor.js'
import { BadRecord } from '../bad-record.js'
import type { Slots } from '../message.js'
import type { MessageType } from './message-type.js'
import { ProtobufDecoder } from './protobuf-decoder.js'

const NAME_TAG = 0x0a

const withNested = (types: MessageType[]): MessageType[] => types.flatMap((type) => [type, ...withNested(type.nested)])

/** A `.proto` file declares several messages, and each record says which of them it is. */
export class MessageChoice {
  readonly #topLevel: MessageType[]
  readonly #slots: Slots
  readonly #byName: Map<string, MessageType>
  readonly #decoders = new Map<MessageType, ProtobufDecoder>()

  constructor(topLevel: MessageType[], slots: Slots) {
    this.#topLevel = topLevel
    this.#slots = slots
    // Apicurio gives only the last part of a name, and means a top-level message if there is one.
    const all = [...withNested(topLevel), ...topLevel]
    this.#byName = new Map(all.map((type) => [type.name.replace(/.*\./, ''), type]))
  }

  /** Passes Confluent's message indexes: a count and the place at each level, or a lone 0 for the first message. */
  atIndexes(cursor: ByteCursor): ProtobufDecoder {
    let left = cursor.at < cursor.end ? cursor.long() : 0
    let type = left === 0 ? this.#topLevel[0] : left > 0 ? this.#topLevel[cursor.long()] : undefined
    for (; type && left > 1; left--) type = type.nested[cursor.long()]
    return this.#decoderOf(type)
  }

  /** Passes what Apicurio puts first, if it is there: the length of a message whose one field is a message's name. */
  atName(cursor: ByteCursor): ProtobufDecoder | undefined {
    const { bytes, at, end } = cursor
    const length = bytes[at]!
    if (at + length >= end || length < 3 || bytes[at + 1] !== NAME_TAG || bytes[at + 2] !== length - 2) return undefined
    const type = this.#byName.get(bytes.toString('latin1', at + 3, at + 1 + length))
    if (type) cursor.take(1 + length)
    return type && this.#decoderOf(type)
  }

  /** With no name, the first. */
  named(name: string | undefined): ProtobufDecoder {
    return this.#decoderOf(name === undefined ? this.#topLevel[0] : this.#byName.get(name))
  }

  #decoderOf(type: MessageType | undefined): ProtobufDecoder {
    if (!type) throw new BadRecord('it names a message that its Protobuf schema does not have')
    let decoder = this.#decoders.get(type)
    if (!decoder) this.#decoders.set(type, (decoder = new ProtobufDecoder(type, this.#slots)))
    return decoder
  }
}
