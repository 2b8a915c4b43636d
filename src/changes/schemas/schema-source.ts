import type { MessageType } from '../protobuf/message-type.js'
import type { Shape } from './shape.js'

/** How a record names its schema. */
export interface SchemaId {
  /** Apicurio numbers its schemas in two ways, and Confluent's also have GUIDs. `id` is whichever 4 bytes hold. */
  kind: 'id' | 'guid' | 'globalId' | 'contentId'
  id: number | string
  /** Such as `orders-value`. It tells a registry that has several contexts which of them the id belongs to. */
  subject: string
  /** The record may be a plain binary key, so a schema that is known to serve only other topics does not count. */
  isDoubtful?: boolean
}

export type RegisteredSchema =
  | { format: 'avro' | 'json'; shape: Shape }
  | { format: 'protobuf'; messages: MessageType[] }
  /** The registry answered, and records with this id cannot be read. */
  | { format: 'unusable'; reason: string }

export interface SchemaSource {
  known(id: SchemaId): RegisteredSchema | undefined
  /** Resolves once `known` has an answer. An outage is waited out. */
  fetch(id: SchemaId): Promise<void>
}

/** A schema as it is stored, before it is parsed. */
export interface SchemaText {
  format: 'avro' | 'json' | 'protobuf'
  text: string
  references(): Promise<SchemaReference[]>
}

export interface SchemaReference {
  /** Tells it from others, and names it in messages. */
  name: string
  fetch(): Promise<SchemaText | undefined>
}

/** Where schemas are stored: a registry or a folder. Undefined means that it has no such schema. */
export interface SchemaStore {
  schema(id: SchemaId): Promise<SchemaText | undefined>
  /** Those that use the schema, if the store can say. */
  subjects?(id: SchemaId): Promise<string[] | undefined>
}
