// Preloaded into a process, this takes the fence out of the code as it is loaded.
import { register } from 'node:module'
import { isMainThread } from 'node:worker_threads'

const EDITS = [
  [/function continuesFrom\(.*\) \{/, '$& return true;'],
  [/ WHERE version = \$\{version\}/, ''],
]

/** The test that uses this fails if the edits no longer apply, since the fence then holds. */
export async function load(url, context, next) {
  const loaded = await next(url, context)
  if (!url.includes('/dist/bin/')) return loaded
  return { ...loaded, source: EDITS.reduce((source, edit) => source.replace(...edit), String(loaded.source)) }
}

if (isMainThread) register(import.meta.url)
