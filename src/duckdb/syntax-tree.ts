/** Every object in a part of DuckDB's syntax tree, whatever its kind, so that syntax we do not know hides nothing. */
export function objectsIn<Node>(tree: unknown, found: Node[] = []): Node[] {
  if (!tree || typeof tree !== 'object') return found
  found.push(tree as Node)
  for (const child of Object.values(tree)) objectsIn(child, found)
  return found
}
