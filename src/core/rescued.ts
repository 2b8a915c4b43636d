/** What Debezium sends in place of a large value that did not change. */
export const UNAVAILABLE_VALUE = '__debezium_unavailable_value'
/** Reads Debezium's `unavailable.value.placeholder`. */
export function placeholderBytes(setting: string): Buffer {
  return setting.startsWith('hex:') ? Buffer.from(setting.slice(4), 'hex') : Buffer.from(setting)
}

/** In `_rescued`: the source left this value out, and there was no earlier one to keep. */
export const UNAVAILABLE_JSON = JSON.stringify(UNAVAILABLE_VALUE)

/** JSON text never has a raw line break inside a value, so SQL can find an entry by this alone. */
export const RESCUED_SEPARATOR = ',\n'

export const rescuedEntry = (column: string, valueJson: string): string => `${JSON.stringify(column)}:${valueJson}`

export const rescuedObject = (entries: string[]): string => `{${entries.join(RESCUED_SEPARATOR)}}`
