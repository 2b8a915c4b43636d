import type { Address } from './wire/link.js'
import type { ClusterView } from './wire/metadata.js'

export interface ToldView extends ClusterView {
  /** The broker whose view it is. */
  from: Address
}

export const isSameAddress = (a: Address, b: Address): boolean => a.host === b.host && a.port === b.port

export const listsBroker = ({ brokers }: ClusterView, address: Address): boolean =>
  [...brokers.values()].some((each) => isSameAddress(each, address))

/** Whether `other` knows of a later election. Epochs start again in a recreated topic, which only ids can show. */
function isBehind(view: ClusterView, other: ClusterView, { needsIds }: { needsIds: boolean }): boolean {
  return [...view.topics].some(([topic, own]) => {
    const theirs = other.topics.get(topic)
    if (!Array.isArray(own) || !Array.isArray(theirs)) return false
    const id = own[0]?.topicId
    if (id !== theirs[0]?.topicId || (needsIds && !id)) return false
    return own.some(({ epoch }, partition) => epoch < (theirs[partition]?.epoch ?? -1))
  })
}

/**
 * A broker that is cut off from the controllers goes on telling of the cluster as it was, and takes itself for the
 * leader. The others know of later elections, and no longer list it. Undefined if all are older than the `held` view.
 */
export function freshestView(views: readonly ToldView[], held: ClusterView): ToldView | undefined {
  let left = views.filter((view) => !isBehind(view, held, { needsIds: true }))
  const prefer = (isGood: (view: ToldView) => boolean): void => {
    if (left.some(isGood)) left = left.filter(isGood)
  }
  prefer((view) => !views.some((other) => isBehind(view, other, { needsIds: false })))
  prefer(({ from }) => views.every((other) => listsBroker(other, from)))
  return left[0]
}
