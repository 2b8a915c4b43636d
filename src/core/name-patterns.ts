const NOT_IN_WORDS = /[^\p{L}\p{M}\p{N}]+/gu

/** The words of a name in lower case: `cardNumber`, `CARD_NUMBER` and `Card number` have the same two. */
function wordsOf(name: string): string[] {
  const spaced = name
    .normalize()
    .replace(/(?<=[\p{Ll}\p{N}])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})/gu, ' ')
    .toLowerCase()
  return spaced.split(NOT_IN_WORDS).filter(Boolean)
}

/** Leading underscores stay, since `_id` and `id` are often both there. */
export const snakeCase = (name: string): string =>
  wordsOf(name).length ? /^_*/.exec(name)![0] + wordsOf(name).join('_') : name

/** Equal for names that differ only in case and separators. */
export const looseName = (name: string): string => wordsOf(name).join('') || name

export const isPattern = (name: string): boolean => name.includes('*')

/**
 * Whether a column's name is `wanted`, whatever their case and separators. In a pattern, the text between stars stands
 * inside one word or for whole words, so `*ssn*` has `userSSN` and not `business_name`.
 */
export function columnMatcher(wanted: string): (name: string) => boolean {
  if (!isPattern(wanted)) return (name) => looseName(name) === looseName(wanted)
  const parts = wanted.split('*').map((text) => {
    const words = wordsOf(text)
    const wholeWords = `(?<![^ ])${[...words.join('')].join(' ?')}(?![^ ])`
    return words.length ? `(?:${words.join(' ?')}|${wholeWords})` : ''
  })
  const pattern = new RegExp(`^${parts.join('.*')}$`, 'u')
  return (name) => pattern.test(wordsOf(name).join(' '))
}

export const escapeRegExp = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')

/** For topics and feed tables. A star stands for any text but the slash that starts a route or child table. */
export const inputPattern = (key: string): RegExp => new RegExp(`^${key.split('*').map(escapeRegExp).join('[^/]*')}$`)
