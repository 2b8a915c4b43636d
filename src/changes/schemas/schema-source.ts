import type { Shape } from './shape.js'

/** A registry's number for a schema, or its GUID. */
export type SchemaId = number | string

export type RegisteredSchema =
  | { format: 'avro' | 'json'; shape: Shape }
  | { format: 'protobuf' }
  /** The registry answered, and records with this id cannot be read. */
  | { format: 'unusable'; reason: string }

export interface SchemaSource {
  known(id: SchemaId): RegisteredSchema | undefined
  /** Resolves once `known` has an answer. An outage is waited out. */
  fetch(id: SchemaId): Promise<void>
}
