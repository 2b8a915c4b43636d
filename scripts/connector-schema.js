// Writes connectors/connector.schema.json, by which editors complete and check connector files.
// Usage: npm run build && node scripts/connector-schema.js
import { writeFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { format, resolveConfig } from 'prettier'
import { z } from 'zod'
import { connectorSchema } from '#src/config/connector.js'

export const SCHEMA_FILE = fileURLToPath(new URL('../connectors/connector.schema.json', import.meta.url))

/** An editor sees the file before `${NAME}` is replaced, so any value that is text may be such a reference. */
function allowVariables({ jsonSchema }) {
  const { type, pattern, format: textFormat, enum: choices } = jsonSchema
  if (type !== 'string' || !(pattern || textFormat || choices)) return
  for (const key of ['pattern', 'format', 'enum']) delete jsonSchema[key]
  jsonSchema.anyOf = [{ pattern, format: textFormat, enum: choices }, { pattern: '\\$\\{' }]
}

export async function schemaText() {
  const options = { io: 'input', target: 'draft-7', unrepresentable: 'any', override: allowVariables }
  const schema = { title: 'onelake-sync connector', ...z.toJSONSchema(connectorSchema, options) }
  return format(JSON.stringify(schema), { ...(await resolveConfig(SCHEMA_FILE)), parser: 'json' })
}

if (process.argv[1] === fileURLToPath(import.meta.url)) writeFileSync(SCHEMA_FILE, await schemaText())
