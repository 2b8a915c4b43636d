/** Top-level keys of the connector file for reading back. */
export const readingOptions = {}
