import type { Command } from 'commander'

export function defineStatus(_program: Command): void {}
