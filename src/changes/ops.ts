// The codes of Debezium's one-letter operations.
export const CREATE = 'c'.charCodeAt(0)
export const SNAPSHOT = 'r'.charCodeAt(0)
export const UPDATE = 'u'.charCodeAt(0)
export const DELETE = 'd'.charCodeAt(0)
export const TRUNCATE = 't'.charCodeAt(0)
export const MESSAGE = 'm'.charCodeAt(0)
