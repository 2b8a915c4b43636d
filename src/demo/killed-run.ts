import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { createInterface } from 'node:readline'

/**
 * Runs the connector in a process of its own, and kills that at its first load, while others are under way. Returns
 * whether the kill came before the run's end.
 */
export async function runUntilKilled(file: string, signal: AbortSignal): Promise<boolean> {
  const child = spawn(process.execPath, [process.argv[1]!, 'run', '--once', '--', file], {
    env: { ...process.env, LOG_LEVEL: 'info' },
    stdio: ['ignore', 'ignore', 'pipe'],
    signal,
  })
  createInterface(child.stderr).on('line', (line) => line.includes('"applied":') && child.kill('SIGKILL'))
  await once(child, 'close').finally(() => signal.throwIfAborted())
  return child.killed && child.exitCode !== 0
}
