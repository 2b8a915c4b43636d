import type { SchemaText } from './schema-source.js'
import { objectOr, textOr } from './shape.js'

export interface SubjectVersion {
  subject: string
  version: number
}

const FORMATS: Record<string, SchemaText['format']> = { PROTOBUF: 'protobuf', JSON: 'json' }
const CONTEXT = /^:[^:]*:/

/** A reply of Confluent's API, unless it holds no schema. `follow` gets the reply for a reference. */
export function confluentSchema(
  json: unknown,
  follow: (reference: SubjectVersion) => Promise<SchemaText | undefined>,
): SchemaText | undefined {
  const { schema, schemaType, subject: own, references } = objectOr(json) ?? {}
  if (typeof schema !== 'string') return undefined
  // A reference that names no context is in that of the schema which makes it.
  const context = CONTEXT.exec(textOr(own) ?? '')?.[0] ?? ''
  const referred = (Array.isArray(references) ? (references as SubjectVersion[]) : []).map(({ subject, version }) => ({
    subject: CONTEXT.test(subject) ? subject : context + subject,
    version: Number(version),
  }))
  return {
    format: FORMATS[String(schemaType)] ?? 'avro',
    text: schema,
    references: async () =>
      referred.map((each) => ({ name: `version ${each.version} of ${each.subject}`, fetch: () => follow(each) })),
  }
}

/** For a schema that comes with no word of its format. */
export function formatOf(text: string): SchemaText['format'] {
  if (!/^\s*[{["]/.test(text)) return 'protobuf'
  const { type, $schema, properties } = objectOr(JSON.parse(text)) ?? {}
  return $schema || properties || type === 'object' ? 'json' : 'avro'
}
