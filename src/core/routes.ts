import { shortHash } from './hash.js'

/** Takes the records of a routed topic that have no route, as its dead letters. */
export const UNROUTED = '_unrouted'
const MAX_ROUTE_LENGTH = 80

/** A route is read as if it were a topic of this name. No topic has a slash in its own. */
export const routeInput = (topic: string, route: string): string => `${topic}/${route}`

export const topicOf = (input: string): string => input.split('/')[0]!

/** A record's text as part of a table's name. Different texts stay different. */
export function routeFor(text: string): string {
  const clean = text.slice(0, MAX_ROUTE_LENGTH).replace(/[^\p{L}\p{N}_]/gu, '_')
  return clean === text && text !== UNROUTED ? text : `${clean}_${shortHash(text)}`
}
