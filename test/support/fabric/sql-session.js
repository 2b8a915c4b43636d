import { duck } from './database.js'
import { STATEMENTS, TRANSLATIONS } from './statements.js'
import { Compiler } from './tsql-compiler.js'
import { parseBatch } from './tsql-parser.js'
import { SqlError } from './tsql-reader.js'

const NO_SUCH_TABLE = 208
const asSqlError = (error) => (error.number ? error : new SqlError(50000, `The stand-in failed: ${error.stack}`))

/** One connection's batches and its transaction. */
export class SqlSession {
  #database
  #faults
  #transaction

  /** With no `faults`, no hook sees its statements. */
  constructor(database, faults) {
    this.#database = database
    this.#faults = faults
  }

  /** Reports to `output`'s `rows`, `count`, `transaction` and `error`. Rejects only with `drop`. */
  async run(sql, output) {
    const report = (error) => {
      if (error === 'drop') throw error
      output.error(asSqlError(error))
    }
    try {
      // The worst that T-SQL may do: after a failure has ended the transaction, the batch goes on without one.
      for (const statement of this.#compiled(sql)) await this.#execute(statement, output).catch(report)
    } catch (error) {
      report(error)
    }
  }

  /** Rolls back, and says whether there was anything to roll back. */
  close() {
    const transaction = this.#transaction
    this.#transaction = undefined
    if (transaction) this.#database.end(transaction)
    return transaction !== undefined
  }

  /** As in SQL Server, a statement on tables that already exist is bound before any of the batch runs. */
  #compiled(sql) {
    const statements = parseBatch(sql)
    const transaction = this.#transaction ?? this.#database.begin()
    const bind = (statement) => {
      try {
        TRANSLATIONS[statement.kind]?.(statement, transaction)
      } catch (error) {
        if (error.number !== NO_SUCH_TABLE) throw error
      }
      statement.body?.forEach(bind)
    }
    try {
      statements.forEach(bind)
    } finally {
      if (!this.#transaction) this.#database.end(transaction)
    }
    return statements
  }

  async #executeAll(statements, output, caught) {
    for (const statement of statements) await this.#execute(statement, output, caught)
  }

  async #execute(statement, output, caught) {
    const { kind, text, body, values } = statement
    switch (kind) {
      case 'set':
        return
      case 'try':
        return this.#executeAll(body, output).catch((error) =>
          error === 'drop' ? Promise.reject(error) : this.#executeAll(statement.handler, output, error),
        )
      case 'throw':
        throw values ? new SqlError(Number(values[0].value), values[1].value.replaceAll('%%', '%')) : caught
      case 'exec':
        return this.#executeAll(this.#compiled(statement.sql), output)
      case 'if':
        return (await this.#holds(statement.condition)) && this.#executeAll(body, output, caught)
    }
    const work = () => this.#perform(statement, output)
    try {
      await (this.#faults ? this.#faults.around({ service: 'sql', kind, text }, work) : work())
    } catch (error) {
      // In Fabric a failed statement takes its whole transaction with it.
      if (this.close() && error !== 'drop') output.transaction('rollback')
      throw error
    }
  }

  async #perform(statement, output) {
    const { kind } = statement
    if (kind === 'begin') this.#transaction = this.#database.begin()
    else if (kind === 'commit' || kind === 'rollback') {
      if (!this.#transaction) throw new SqlError(3902, 'The request has no corresponding BEGIN TRANSACTION.')
      if (kind === 'commit') await this.#database.commit(this.#transaction)
      this.close()
    } else {
      if (kind !== 'select' && this.#faults && !this.#database.host.mayWrite())
        throw new SqlError(262, `Permission denied in database '${this.#database.name}'.`)
      if (kind === 'alter column' && this.#faults?.altersColumns === false)
        throw new SqlError(24585, 'The specified ALTER TABLE statement is not supported in this edition of SQL Server.')
      const result = await this.#inTransaction((transaction) => STATEMENTS[kind](statement, transaction))
      if (result?.rows) output.rows(result.columns, result.rows)
      if (result) output.count(result.count ?? result.rows.length)
      return kind === 'update' && this.#faults?.splitsCounts && output.count(0)
    }
    output.transaction(kind)
  }

  #holds(condition) {
    const openTransactions = this.#transaction ? 1 : 0
    return this.#inTransaction(async (transaction) => {
      const compiler = new Compiler(Object.assign(transaction, { openTransactions }))
      return (await duck(`SELECT ${compiler.condition(condition, [])}`))[0][0]
    })
  }

  async #inTransaction(work) {
    if (this.#transaction) return work(this.#transaction)
    const transaction = this.#database.begin()
    try {
      const result = await work(transaction)
      await this.#database.commit(transaction)
      return result
    } finally {
      this.#database.end(transaction)
    }
  }
}
