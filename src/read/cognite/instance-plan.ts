import { quoteText } from '../../core/sql.js'
import type { ResultColumn } from '../outputs/stream.js'
import { textOf } from '../outputs/values.js'
import { refuse, sameName } from '../query/syntax.js'
import { propertyJson } from './properties.js'
import { nameOf, type PropertyType, type CogniteTarget } from './target.js'

/** A field of an instance, or one of its properties, with SQL for its value as JSON. */
export interface InstanceField {
  name: string
  json: string
  isProperty: boolean
  /** An instance without it is refused. */
  isRequired?: boolean
}

/** How a result's columns make instances. `space` and `externalId` are SQL for text. */
export interface InstancePlan {
  space: string
  externalId: string
  fields: InstanceField[]
}

function jsonFor({ name, type, value }: ResultColumn, property: PropertyType, space: string): string {
  const wanted = `${property.list ? 'a list of ' : ''}${property.type}`
  return (
    propertyJson(value, type, property, space) ??
    refuse(`Column ${name} is ${type.toString()}, but Cognite takes ${wanted} there. Cast it in the query.`)
  )
}

function propertyOf(column: ResultColumn, { view }: CogniteTarget, space: string): InstanceField {
  const stored = Object.entries(view?.properties ?? {}).flatMap(([name, property]) =>
    'container' in property ? [{ name, type: property.type }] : [],
  )
  const found =
    stored.find(({ name }) => name === column.name) ?? stored.find(({ name }) => sameName(name, column.name))
  if (found) return { name: found.name, json: jsonFor(column, found.type, space), isProperty: true }
  const known = view ? `The view ${nameOf(view)} has: ${stored.map(({ name }) => name).join(', ')}` : 'There is no view'
  return refuse(`Column ${column.name} is not a property that can be written. ${known}. Rename it, or leave it out.`)
}

const needs = (what: string): never => refuse(`The query of a sync to Cognite needs a column ${what}.`)

export function instanceIdsOf(
  columns: ResultColumn[],
  instanceSpace: string | undefined,
): Omit<InstancePlan, 'fields'> {
  const find = (wanted: string): ResultColumn | undefined => columns.find(({ name }) => sameName(name, wanted))
  const id = find('externalId') ?? needs('externalId')
  const ownSpace = find('space') ?? (instanceSpace ? undefined : needs('space, or else the setting instanceSpace'))
  const spaces = [ownSpace && `${ownSpace.value}::VARCHAR`, instanceSpace && quoteText(instanceSpace)]
  return { space: `coalesce(${spaces.filter(Boolean).join(', ')})`, externalId: textOf(id.value, id.type) }
}

/** Refuses a result that does not suit the target, before anything is sent. */
export function planInstances(
  columns: ResultColumn[],
  target: CogniteTarget,
  instanceSpace: string | undefined,
): InstancePlan {
  const left = new Set(columns)
  function take(wanted: string): ResultColumn | undefined {
    const column = columns.find(({ name }) => sameName(name, wanted))
    left.delete(column!)
    return column
  }

  const { space, externalId } = instanceIdsOf(columns, instanceSpace)
  for (const name of ['space', 'externalId']) take(name)
  const fields: InstanceField[] = []
  if (target.instanceType === 'edge') {
    const { edgeType } = target
    const type = edgeType && quoteText(JSON.stringify({ space: edgeType.space, externalId: edgeType.externalId }))
    if (type) fields.push({ name: 'type', json: type, isProperty: false })
    for (const name of ['startNode', 'endNode', ...(type ? [] : ['type'])]) {
      const column = take(name) ?? needs(name === 'type' ? 'type, or else the setting edgeType' : `${name}, for edges`)
      fields.push({ name, json: jsonFor(column, { type: 'direct' }, space), isProperty: false, isRequired: true })
    }
  } else if (!Object.hasOwn(target.view!.properties, 'type')) {
    const column = take('type')
    if (column) fields.push({ name: 'type', json: jsonFor(column, { type: 'direct' }, space), isProperty: false })
  }
  fields.push(...[...left].map((column) => propertyOf(column, target, space)))
  return { space, externalId, fields }
}
