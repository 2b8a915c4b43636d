import type { Command } from 'commander'
import * as correct from './dead-letters/correct.js'
import * as discard from './dead-letters/discard.js'
import * as list from './dead-letters/list.js'
import * as replay from './dead-letters/replay.js'

export function define(command: Command): void {
  list.define(command.command('list').description('show each with its reason'))
  correct.define(command.command('correct').description('put other bytes in one, for a replay to load'))
  replay.define(
    command.command('replay').description('load those that can be read now, without undoing a newer change'),
  )
  discard.define(
    command
      .command('discard')
      .description('take those that will never be read off the list; by default all of a table'),
  )
}
