import type { Command } from 'commander'

export function defineReading(_program: Command): void {}
