import { BinaryField, TextField, UuidField } from './byte-fields.js'
import { Field, type FieldParts } from './field.js'
import { BooleanField, ExactField, FloatField } from './number-fields.js'
import { TimeField } from './time-field.js'

const INTEGER_BITS = { smallint: 16, int: 32, bigint: 64 }

export function fieldFor(parts: FieldParts): Field {
  const { type } = parts.buffer.column
  switch (type.kind) {
    case 'boolean':
      return new BooleanField(parts)
    case 'smallint':
    case 'int':
    case 'bigint':
      return ExactField.integer(parts, INTEGER_BITS[type.kind])
    case 'decimal':
      return ExactField.decimal(parts, type)
    case 'real':
    case 'double':
      return new FloatField(parts)
    case 'date':
      return new TimeField(parts, type.kind)
    case 'time':
    case 'timestamp':
      return new TimeField(parts, type.kind, type.digits)
    case 'text':
      return new TextField(parts)
    case 'uuid':
      return new UuidField(parts)
    case 'binary':
      return new BinaryField(parts)
    case 'other':
      return new Field()
  }
}
