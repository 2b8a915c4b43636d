export class SqlError extends Error {
  constructor(number, message) {
    super(message)
    this.number = number
  }
}

const TOKEN =
  /(?:\s|--[^\n]*\n)*(?:N?'(?<text>[^']*(?:''[^']*)*)'|\[(?<name>[^\]]*(?:\]\][^\]]*)*)\]|0x(?<hex>[\da-f]*)|(?<number>\d+(?:\.\d+)?)|(?<word>[a-z_@][\w@]*)|(?<symbol><>|<=|>=|\S))/giy
const RESERVED = new Set(
  `ADD AND AS BEGIN BETWEEN BY CASE COLUMN COMMIT CREATE DELETE DROP ELSE END EXEC EXISTS FALSE FROM GROUP IF IN INSERT INTO IS
  JOIN KEY LEFT LIMIT NOT NULL ON OR ORDER ROLLBACK SELECT SET TABLE THEN TOP TRUE UPDATE USER VALUES WHEN WHERE WITH`.split(
    /\s+/,
  ),
)

function tokenOf(match) {
  const [type, raw] = Object.entries(match.groups).find(([, value]) => value !== undefined)
  const place = { type, start: match.index, end: match.index + match[0].length }
  if (type === 'text') return { ...place, value: raw.replaceAll("''", "'").replace(/\\\r?\n/g, '') }
  if (type === 'name') return { ...place, value: raw.replaceAll(']]', ']') }
  return { ...place, value: raw, ...((type === 'word' || type === 'symbol') && { keyword: raw.toUpperCase() }) }
}

/** Steps through the tokens of a T-SQL batch. */
export class Reader {
  #sql
  #tokens
  #at = 0

  constructor(sql) {
    this.#sql = sql
    this.#tokens = [...sql.matchAll(TOKEN)].map(tokenOf)
  }

  get next() {
    return this.#tokens[this.#at]
  }

  /** Whether these keywords or symbols, separated by spaces, come next. */
  sees(phrase) {
    return phrase.split(' ').every((keyword, index) => this.#tokens[this.#at + index]?.keyword === keyword)
  }

  accept(phrase) {
    return this.sees(phrase) && Boolean((this.#at += phrase.split(' ').length))
  }

  expect(phrase) {
    return this.accept(phrase) || this.fail()
  }

  fail() {
    throw new SqlError(102, `Incorrect syntax near '${this.next?.value ?? 'the end'}'.`)
  }

  /** The next token's value, which must be of this type. */
  take(type) {
    return this.next?.type === type ? this.#tokens[this.#at++].value : this.fail()
  }

  name() {
    const name = this.next?.type === 'word' && !RESERVED.has(this.next.keyword) ? this.take('word') : this.take('name')
    if (name.length > 128) throw new SqlError(103, 'The identifier is too long. Maximum length is 128.')
    return name
  }

  list(read, separator = ',') {
    const items = [read()]
    while (this.accept(separator)) items.push(read())
    return items
  }

  dottedName() {
    return this.list(() => this.name(), '.')
  }

  inParentheses(read) {
    this.expect('(')
    const inside = read()
    this.expect(')')
    return inside
  }

  /** What `read` returns, and the `text` that it read. */
  withText(read) {
    const start = this.next?.start
    return { ...read(), text: this.#sql.slice(start, this.#tokens[this.#at - 1].end).trim() }
  }
}
