// Parses the part of T-SQL that onelake-sync and its tests use. Whatever else is sent is a syntax error.
import { Reader, SqlError } from './tsql-reader.js'

const COMPARISONS = ['=', '<>', '<=', '>=', '<', '>']

class Parser extends Reader {
  statements(until) {
    const statements = []
    while (this.next && !(until && this.sees(until)))
      if (!this.accept(';')) statements.push(this.withText(() => this.#statement()))
    if (until) this.expect(until)
    return statements
  }

  #statement() {
    if (this.sees('SELECT')) return { kind: 'select', query: this.#select() }
    const starts = {
      'SET XACT_ABORT': () => this.#refuse(15869, 'XACT_ABORT is not supported for SET.'),
      SET: () => this.#set(),
      'BEGIN TRY': () => ({
        kind: 'try',
        body: this.statements('END TRY'),
        handler: this.expect('BEGIN CATCH') && this.statements('END CATCH'),
      }),
      'BEGIN TRANSACTION': () => ({ kind: 'begin' }),
      COMMIT: () => ({ kind: 'commit' }),
      'ROLLBACK TRANSACTION': () => ({ kind: 'rollback' }),
      ROLLBACK: () => ({ kind: 'rollback' }),
      IF: () => ({ kind: 'if', condition: this.#expression(), body: [this.withText(() => this.#statement())] }),
      THROW: () => ({ kind: 'throw', values: this.next?.type === 'number' ? this.#expressions() : undefined }),
      'EXEC SP_RENAME': () => ({ kind: 'rename', values: Object.fromEntries(this.list(() => this.#option())) }),
      EXEC: () => ({ kind: 'exec', sql: this.inParentheses(() => this.take('text')) }),
      'CREATE SCHEMA': () => ({ kind: 'create schema', name: this.name() }),
      'CREATE VIEW': () => ({
        kind: 'create view',
        table: this.dottedName(),
        query: this.expect('AS') && this.#select(),
      }),
      'CREATE TABLE': () => this.#createTable(),
      'ALTER TABLE': () => this.#alterTable(),
      'DROP TABLE': () => ({ kind: 'drop table', ifExists: this.accept('IF EXISTS'), table: this.dottedName() }),
      'COPY INTO': () => this.#copy(),
      'INSERT INTO': () => this.#insert(),
      UPDATE: () =>
        this.#change('update', this.dottedName(), this.expect('SET') && this.list(() => this.#assignment())),
      'DELETE FROM': () => this.#change('delete', this.dottedName()),
      DELETE: () => this.#change('delete', this.dottedName()),
    }
    const start = Object.keys(starts).find((phrase) => this.accept(phrase))
    return start ? starts[start]() : this.fail()
  }

  #refuse(number, message) {
    throw new SqlError(number, message)
  }

  #set() {
    while (this.next && !this.sees('SET') && !this.sees(';')) this.take(this.next.type)
    return { kind: 'set' }
  }

  #type() {
    const name = this.take('word').toLowerCase()
    const size = () => (this.accept('MAX') ? Infinity : Number(this.take('number')))
    const [first, scale] = this.sees('(') ? this.inParentheses(() => this.list(size)) : []
    return { name, size: first, scale }
  }

  #definition() {
    const column = { name: this.name(), type: this.#type() }
    if (this.accept('MASKED WITH')) {
      column.isMasked = true
      this.inParentheses(() => this.expect('FUNCTION =') && this.take('text'))
    }
    column.isRequired = this.accept('NOT NULL')
    this.accept('NULL')
    return column
  }

  #createTable() {
    const table = this.dottedName()
    if (this.accept('AS')) return { kind: 'create table', table, query: this.#select() }
    return { kind: 'create table', table, columns: this.inParentheses(() => this.list(() => this.#definition())) }
  }

  #alterTable() {
    const table = this.dottedName()
    if (this.accept('ADD')) return { kind: 'add column', table, column: this.#definition() }
    if (this.accept('ALTER COLUMN')) return { kind: 'alter column', table, column: this.#definition() }
    if (this.accept('DROP COLUMN')) return { kind: 'drop column', table, name: this.name() }
    return this.#refuse(24585, 'The specified ALTER TABLE statement is not supported in this edition of SQL Server.')
  }

  #columnList() {
    return this.sees('(') ? this.inParentheses(() => this.list(() => this.name())) : undefined
  }

  #option() {
    return [this.take('word'), this.expect('=') && (this.sees('(') ? this.#options() : this.take('text'))]
  }

  #options() {
    return Object.fromEntries(this.inParentheses(() => this.list(() => this.#option())))
  }

  #copy() {
    return {
      kind: 'copy',
      table: this.dottedName(),
      names: this.#columnList(),
      url: this.expect('FROM') && this.take('text'),
      options: this.accept('WITH') ? this.#options() : {},
    }
  }

  #insert() {
    const insert = { kind: 'insert', table: this.dottedName(), names: this.#columnList() }
    if (!this.accept('VALUES')) return { ...insert, queries: [this.#select()] }
    const row = () => ({
      items: this.inParentheses(() => this.#expressions()).map((value) => ({ value })),
      sources: [],
    })
    return { ...insert, queries: this.list(row) }
  }

  #assignment() {
    return { name: this.name(), value: this.expect('=') && this.#expression() }
  }

  /** The target is the first of the sources, and is named by its alias if there are others. */
  #change(kind, target, assignments) {
    const sources = this.accept('FROM') ? this.#sources() : [{ table: target }]
    if (sources[0].alias && sources[0].alias !== target.join('.')) this.fail()
    return { kind, table: sources[0].table, assignments, sources, where: this.accept('WHERE') && this.#expression() }
  }

  #sources() {
    const source = () => ({
      ...(this.sees('(') ? { query: this.inParentheses(() => this.#select()) } : { table: this.dottedName() }),
      alias: this.accept('AS') ? this.name() : undefined,
    })
    const sources = [source()]
    for (let join; (join = ['JOIN', 'LEFT JOIN'].find((phrase) => this.accept(phrase)));)
      sources.push({ join, ...source(), on: this.expect('ON') && this.#expression() })
    return sources
  }

  #select() {
    const item = () =>
      this.accept('*') ? '*' : { value: this.#expression(), alias: this.accept('AS') ? this.name() : undefined }
    const order = () => ({ value: this.#expression(), direction: this.accept('DESC') ? 'DESC' : 'ASC NULLS FIRST' })
    return {
      top: this.expect('SELECT') && this.accept('TOP') && this.take('number'),
      items: this.list(item),
      sources: this.accept('FROM') ? this.#sources() : [],
      where: this.accept('WHERE') && this.#expression(),
      groups: this.accept('GROUP BY') && this.#expressions(),
      union: this.accept('UNION ALL') && this.#select(),
      order: this.accept('ORDER BY') && this.list(order),
    }
  }

  #expressions() {
    return this.list(() => this.#expression())
  }

  #chain(kind, operators, operand) {
    let left = operand()
    for (let operator; (operator = operators.find((each) => this.accept(each)));)
      left = { kind, operator, left, right: operand() }
    return left
  }

  #expression() {
    return this.#chain('logic', ['OR'], () => this.#chain('logic', ['AND'], () => this.#predicate()))
  }

  #predicate() {
    if (this.accept('NOT')) return { kind: 'not', value: this.#predicate() }
    if (this.accept('EXISTS')) return { kind: 'exists', query: this.inParentheses(() => this.#select()) }
    const left = this.#sum()
    const compare = (operator, right = this.#sum()) => ({ kind: 'compare', operator, left, right })
    const both = (operator) => (first, right) => ({ kind: 'logic', operator, left: first, right })
    if (this.accept('IS NULL')) return { kind: 'isNull', value: left }
    if (this.accept('IS NOT NULL')) return { kind: 'not', value: { kind: 'isNull', value: left } }
    if (this.accept('BETWEEN')) return both('AND')(compare('>='), this.expect('AND') && compare('<='))
    if (this.accept('IN')) return this.inParentheses(() => this.list(() => compare('='))).reduce(both('OR'))
    if (this.accept('NOT IN')) return this.inParentheses(() => this.list(() => compare('<>'))).reduce(both('AND'))
    const operator = COMPARISONS.find((each) => this.accept(each))
    return operator ? compare(operator) : left
  }

  #sum() {
    return this.#chain('arithmetic', ['+', '-'], () => this.#chain('arithmetic', ['*', '%'], () => this.#term()))
  }

  #term() {
    const type = this.next?.type
    if (['text', 'number', 'hex'].includes(type)) return { kind: type, value: this.take(type) }
    if (this.accept('-')) return { kind: 'number', value: `-${this.take('number')}` }
    if (this.accept('NULL')) return { kind: 'null' }
    if (this.accept('@@TRANCOUNT')) return { kind: 'transactions' }
    if (this.sees('(')) return this.inParentheses(() => this.#expression())
    if (this.accept('CASE')) return this.#case()
    if (this.accept('CONVERT'))
      return this.inParentheses(() => ({
        kind: 'cast',
        type: this.#type(),
        value: this.expect(',') && this.#expression(),
        style: this.expect(',') && this.take('number'),
      }))
    const isTried = this.accept('TRY_CAST')
    if (isTried || this.accept('CAST'))
      return this.inParentheses(() => ({
        kind: 'cast',
        isTried,
        value: this.#expression(),
        type: this.expect('AS') && this.#type(),
      }))
    if (this.accept('DATEDIFF_BIG ( MICROSECOND ,'))
      return { kind: 'call', name: 'MICROSECONDS', values: this.#expressions(), isClosed: this.expect(')') }
    const parts = this.dottedName()
    if (!this.sees('(')) return { kind: 'column', parts }
    const values = this.inParentheses(() => (this.accept('*') ? [{ kind: 'number', value: '1' }] : this.#expressions()))
    return { kind: 'call', name: parts.join('.').toUpperCase(), values }
  }

  #case() {
    const branches = []
    while (this.accept('WHEN')) branches.push([this.#expression(), this.expect('THEN') && this.#expression()])
    const otherwise = this.accept('ELSE') ? this.#expression() : { kind: 'null' }
    this.expect('END')
    return { kind: 'case', branches, otherwise }
  }
}

export const parseBatch = (sql) => new Parser(sql).statements()
