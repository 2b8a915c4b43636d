import protobuf, { type Field, type Namespace, type ReflectionObject, type Root, type Type } from 'protobufjs'
import { BadRecord } from '../bad-record.js'
import { BUILT_IN_ENUMS, BUILT_IN_MESSAGES } from '../protobuf/built-in-types.js'
import { type FieldType, type MessageType, type ProtobufField, type WellKnown, WIRE } from '../protobuf/message-type.js'
import { ANY, objectOr, type Shape, type ShapeKind, shapeOf } from './shape.js'

const SCALARS = new Map<string, [FieldType, wireType: number, ShapeKind]>([
  ['int32', ['int32', WIRE.varint, 'int32']],
  ['sint32', ['sint32', WIRE.varint, 'int32']],
  ['sfixed32', ['int32', WIRE.fixed32, 'int32']],
  ['uint32', ['uint32', WIRE.varint, 'int64']],
  ['fixed32', ['uint32', WIRE.fixed32, 'int64']],
  ['int64', ['int64', WIRE.varint, 'int64']],
  ['sint64', ['sint64', WIRE.varint, 'int64']],
  ['sfixed64', ['int64', WIRE.fixed64, 'int64']],
  ['uint64', ['uint64', WIRE.varint, 'uint64']],
  ['fixed64', ['uint64', WIRE.fixed64, 'uint64']],
  ['float', ['float', WIRE.fixed32, 'float']],
  ['double', ['double', WIRE.fixed64, 'double']],
  ['bool', ['bool', WIRE.varint, 'boolean']],
  ['string', ['string', WIRE.sized, 'string']],
  ['bytes', ['bytes', WIRE.sized, 'bytes']],
])

/** The kind is that of the one value which the decoder makes of the message. */
const WELL_KNOWN = new Map<string, [WellKnown, ShapeKind]>([
  ['google.protobuf.Timestamp', ['timestamp', 'int64']],
  ['google.protobuf.Duration', ['duration', 'string']],
  ['google.protobuf.Struct', ['dynamic', 'string']],
  ['google.protobuf.ListValue', ['dynamic', 'string']],
  ['google.protobuf.Value', ['dynamic', 'string']],
  ['google.type.Date', ['date', 'int32']],
  ['google.type.TimeOfDay', ['time', 'int64']],
  ['google.type.Decimal', ['wrapper', 'string']],
  ['confluent.type.Decimal', ['decimal', 'bytes']],
])
const WRAPPER = /^google\.protobuf\.(Double|Float|U?Int64|U?Int32|Bool|String|Bytes)Value$/

/** The parameters that Confluent's converter puts in a field's options. */
function parametersOf({ parsedOptions }: Field): Record<string, unknown> {
  const metas = [parsedOptions ?? []]
    .flat()
    .map((option) => objectOr(option['(confluent.field_meta)'] ?? option['(.confluent.field_meta)']))
  const pairs = metas.flatMap((meta) => meta?.params ?? []).map(objectOr)
  return Object.fromEntries(pairs.map((pair) => [pair?.key, pair?.value]))
}

function annotated(shape: Shape, { scale, precision, 'connect.type': connectType }: Record<string, unknown>): Shape {
  if (shape.kind === 'int32' && (connectType === 'int8' || connectType === 'int16')) return shapeOf('int16')
  if (shape.meaning !== 'confluent.type.Decimal' || scale === undefined) return shape
  const parameters = { scale, ...(precision !== undefined && { 'connect.decimal.precision': precision }) }
  return shapeOf('bytes', { meaning: 'org.apache.kafka.connect.data.Decimal', parameters })
}

/** Confluent's converter writes a map as a list of such messages, without the `map` keyword. */
const isMapEntry = ({ name, fieldsArray: [key, value, another] }: Type): boolean =>
  name.endsWith('Entry') &&
  key?.name === 'key' &&
  value?.name === 'value' &&
  !another &&
  !key.resolvedType &&
  !key.repeated &&
  !value.repeated

const messagesIn = (scope: Namespace): Type[] =>
  scope.nestedArray.filter((each): each is Type => each instanceof protobuf.Type && !Reflect.get(each, 'group'))

/** Turns protobufjs's types into what the decoder needs. */
class MessageTypes {
  readonly #made = new Map<Type, MessageType>()

  of(type: Type): MessageType {
    const known = this.#made.get(type)
    if (known) return known
    const name = type.fullName.slice(1)
    const [wellKnown, kind = 'struct'] = WELL_KNOWN.get(name) ?? [WRAPPER.test(name) ? 'wrapper' : undefined]
    // The converter keeps only the last part of a struct's name.
    const meaning = type.name === 'VariableScaleDecimal' ? 'io.debezium.data.VariableScaleDecimal' : name
    const shape = shapeOf(kind, { meaning })
    const message: MessageType = { name, fields: [], byNumber: [], wellKnown, nested: [], shape }
    this.#made.set(type, message)
    this.#addFields(message, type.fieldsArray)
    if (WRAPPER.test(name)) message.shape = message.fields[0]?.shape ?? ANY
    message.nested = messagesIn(type).map((each) => this.of(each))
    return message
  }

  #addFields(message: MessageType, fields: Field[]): void {
    for (const [index, field] of fields.entries()) {
      const others = field.partOf?.fieldsArray.filter((other) => other !== field) ?? []
      this.#add(message, {
        // An extension's name is its whole path.
        name: field.declaringField?.name ?? field.name,
        number: field.id,
        index,
        alternatives: others.map((other) => fields.indexOf(other)),
        ...(field instanceof protobuf.MapField ? this.#map(field) : this.#plain(field as Field)),
      })
    }
  }

  #add(message: MessageType, field: ProtobufField): void {
    message.fields.push(field)
    message.byNumber[field.number] = field
    if (message.wellKnown) return
    message.shape.names.push(field.name)
    message.shape.children.push(field.shape)
  }

  #plain(field: Field): Omit<ProtobufField, 'name' | 'number' | 'index' | 'alternatives'> {
    const item = this.#item(field.type, field.resolvedType, field.delimited)
    const shape = annotated(item.shape, parametersOf(field))
    if (!field.repeated) {
      const hasPresence = Boolean(field.hasPresence) || item.type === 'message'
      return { cardinality: field.required ? 'required' : 'optional', hasPresence, ...item, shape }
    }
    const entry = field.resolvedType
    if (!(entry instanceof protobuf.Type && isMapEntry(entry)))
      return { cardinality: 'list', hasPresence: false, ...item, shape: shapeOf('array', { children: [shape] }) }
    const children = [this.#plain(entry.fieldsArray[1]!).shape]
    return { cardinality: 'map', hasPresence: false, ...item, shape: shapeOf('map', { children }) }
  }

  #map(field: protobuf.MapField): Omit<ProtobufField, 'name' | 'number' | 'index' | 'alternatives'> {
    const shape = shapeOf('struct')
    const entry: MessageType = { name: field.name, fields: [], byNumber: [], wellKnown: undefined, nested: [], shape }
    const items = [this.#item(field.keyType, null, false), this.#item(field.type, field.resolvedType, false)]
    for (const [index, item] of items.entries()) {
      const place = { name: index ? 'value' : 'key', number: index + 1, index, alternatives: [] }
      this.#add(entry, { ...place, cardinality: 'optional', hasPresence: false, ...item })
    }
    return {
      cardinality: 'map',
      hasPresence: false,
      type: 'message',
      wireType: WIRE.sized,
      message: entry,
      symbols: undefined,
      shape: shapeOf('map', { children: [items[1]!.shape] }),
    }
  }

  #item(
    typeName: string,
    resolved: Field['resolvedType'],
    isGroup: boolean,
  ): Pick<ProtobufField, 'type' | 'wireType' | 'message' | 'symbols' | 'shape'> {
    if (resolved instanceof protobuf.Type) {
      const message = this.of(resolved)
      const wireType = isGroup ? WIRE.groupStart : WIRE.sized
      return { type: 'message', wireType, message, symbols: undefined, shape: message.shape }
    }
    if (resolved) {
      // Of several names for one number, the first counts.
      const names = Object.entries(resolved.values).toReversed()
      const symbols = new Map(names.map(([name, number]) => [number, Buffer.from(name)]))
      return { type: 'enum', wireType: WIRE.varint, message: undefined, symbols, shape: shapeOf('string') }
    }
    const [type, wireType, kind] = SCALARS.get(typeName)!
    return { type, wireType, message: undefined, symbols: undefined, shape: shapeOf(kind) }
  }
}

function childOf(scope: Namespace, path: string): ReflectionObject | undefined {
  let found: ReflectionObject | null = scope
  for (const name of path.split('.')) found = found instanceof protobuf.Namespace ? found.get(name) : null
  return found ?? undefined
}

/** A name means the type in the nearest scope around it. Left to itself, protobufjs prefers one in a scope below. */
function qualifyTypeNames(scope: Namespace): void {
  const fields = scope instanceof protobuf.Type ? scope.fieldsArray : []
  for (const each of [...fields, ...scope.nestedArray]) {
    if (each instanceof protobuf.Namespace) qualifyTypeNames(each)
    if (!(each instanceof protobuf.Field) || SCALARS.has(each.type) || each.type.startsWith('.')) continue
    for (let around = (each.declaringField ?? each).parent; around; around = around.parent) {
      const found = childOf(around, each.type)
      if (!(found instanceof protobuf.Type || found instanceof protobuf.Enum)) continue
      each.type = found.fullName
      break
    }
  }
}

function addBuiltIns(root: Root): void {
  const add = (fullName: string, keyword: string, body: string): void => {
    const [, scope, name] = /(.*)\.(.*)/.exec(fullName)!
    const text = `syntax = "proto3"; package ${scope}; ${keyword} ${name} { ${body} }`
    if (!childOf(root, fullName)) protobuf.parse(text, root, { keepCase: true })
  }
  for (const [name, fields] of BUILT_IN_MESSAGES) add(name, 'message', fields)
  for (const [name, symbols] of BUILT_IN_ENUMS) {
    const numbered = symbols.split(' ').map((symbol, number) => `${symbol} = ${number};`)
    add(name, 'enum', numbered.join(' '))
  }
}

/** The top-level messages of a `.proto` text, in order. `references` are the texts that it imports, deepest first. */
export function protobufMessages(text: string, references: string[] = []): MessageType[] {
  const root = new protobuf.Root()
  try {
    let declared: Type[] = []
    for (const each of [text, ...references.toReversed()]) {
      const file = protobuf.parse(each, root, { keepCase: true })
      // A file that only imports another stands for it.
      if (!declared.length) declared = messagesIn(file.package ? (childOf(root, file.package) as Namespace) : root)
    }
    addBuiltIns(root)
    qualifyTypeNames(root)
    root.resolveAll()
    const types = new MessageTypes()
    return declared.map((type) => types.of(type))
  } catch (error) {
    throw new BadRecord(`its Protobuf schema is not valid: ${(error as Error).message}`)
  }
}
