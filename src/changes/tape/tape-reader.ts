import type { RecordRun } from '../../core/records.js'
import type { EnvelopeSetting } from '../../core/table.js'
import { BadRecord } from '../bad-record.js'
import type { FormatDecoder } from '../format-decoder.js'
import type { Message } from '../message.js'
import { Tape } from './tape.js'
import type { Template } from './template.js'

export class RecordTape extends Tape {
  /** Undefined if the record needs the full reader. */
  template: Template | undefined = undefined
  /** The record, if it was scanned before its turn. */
  run: RecordRun | undefined = undefined
  index = 0
}

/** Scans a topic's records onto tapes, each once: one that was looked at before its turn keeps its tape until then. */
export class TapeReader {
  readonly #setting: EnvelopeSetting
  /** For each partition, since only its next record is ever looked at. */
  readonly #tapes: (RecordTape | undefined)[] = []

  constructor(setting: EnvelopeSetting) {
    this.#setting = setting
  }

  take(decoder: FormatDecoder, run: RecordRun, index: number, start: number, end: number): RecordTape {
    const tape = (this.#tapes[run.partition] ??= new RecordTape())
    if (tape.run !== run || tape.index !== index) {
      const template = this.#scan(decoder, run.bytes, start, end, tape)
      if (template !== tape.template) tape.template = template
    }
    tape.run = undefined
    return tape
  }

  /** Describes an envelope before its turn. False for any other record, or one that needs the full reader. */
  peek(decoder: FormatDecoder, run: RecordRun, index: number, start: number, end: number, message: Message): boolean {
    const tape = this.take(decoder, run, index, start, end)
    tape.run = run
    tape.index = index
    tape.template?.describe(run.bytes, tape, message)
    return tape.template !== undefined && message.kind === 'envelope'
  }

  #scan(decoder: FormatDecoder, bytes: Buffer, start: number, end: number, tape: Tape): Template | undefined {
    try {
      return decoder.scan?.(bytes, start, end, tape, this.#setting)
    } catch (error) {
      if (error instanceof BadRecord) return undefined
      throw error
    }
  }
}
