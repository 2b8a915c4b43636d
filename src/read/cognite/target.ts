import type { CogniteSettings } from '../../config/cognite.js'
import type { Context } from '../../core/context.js'
import { refuse } from '../query/syntax.js'
import type { CogniteClient } from './cognite-client.js'

interface NodeReference {
  space: string
  externalId: string
}

export interface PropertyType {
  type: string
  list?: boolean
}

/** Stored in a container, or else a connection, whose `type` is that of its edges. */
type ViewProperty = { container: object; type: PropertyType } | { type?: NodeReference; edgeSource?: ViewId }

interface ViewId extends NodeReference {
  version: string
}

interface View extends ViewId {
  /** False if it does not map every required property of its containers. */
  writable?: boolean
  usedFor: 'node' | 'edge' | 'all'
  properties: Record<string, ViewProperty>
}

/** What a sync's rows become. */
export interface CogniteTarget {
  instanceType: 'node' | 'edge'
  /** Edges may have no properties, and so no view. */
  view?: View
  edgeType?: NodeReference
}

export const nameOf = ({ space, externalId, version }: ViewId): string => `${space}:${externalId}/${version}`

/** Looks up the view that the settings name, directly or as a type of a data model. */
export async function resolveTarget(
  client: CogniteClient,
  settings: CogniteSettings,
  context: Context,
): Promise<CogniteTarget> {
  async function retrieve<Item>(kind: 'views' | 'datamodels', id: ViewId): Promise<Item> {
    const { space, externalId, version } = id
    const body = JSON.stringify({ items: [{ space, externalId, version }] })
    const [item] = await client.send<Item>(`${kind}/byids`, body, context)
    const what = kind === 'views' ? 'view' : 'data model'
    return item ?? refuse(`Cognite has no ${what} ${nameOf(id)} that this client may read. Check its name and version.`)
  }

  const { dataModel } = settings
  let { view: id, edgeType } = settings
  if (dataModel) {
    const { views = [] } = await retrieve<{ views?: ViewId[] }>('datamodels', dataModel)
    const types = views.map(({ externalId }) => externalId).join(', ')
    id =
      views.find(({ externalId }) => externalId === dataModel.type) ??
      refuse(`The data model ${nameOf(dataModel)} has no type ${dataModel.type}. It has: ${types}.`)
  }
  let view = id && (await retrieve<View>('views', id))
  if (dataModel?.relationship) {
    const connection = view!.properties[dataModel.relationship]
    if (!connection?.type || 'container' in connection)
      refuse(`The type ${dataModel.type} has no edge connection ${dataModel.relationship}. Check relationship.`)
    edgeType = connection.type
    view = connection.edgeSource && (await retrieve<View>('views', connection.edgeSource))
  }
  if (view?.writable === false)
    refuse(
      `The view ${nameOf(view)} is not writable: it lacks a required property of its containers. Name one that has them all.`,
    )
  if (edgeType && view?.usedFor === 'node')
    refuse(`The view ${nameOf(view)} is for nodes, and cannot hold the properties of edges. Remove edgeType.`)
  return { instanceType: edgeType || view?.usedFor === 'edge' ? 'edge' : 'node', view, edgeType }
}
