// Preloaded into a timed process, to report what it used. As an ES module it would add their loader's start-up.
const { readFileSync, writeSync } = require('node:fs')
const { isMainThread } = require('node:worker_threads')

function usage() {
  // Linux's maxRSS starts at that of the process that spawned this one.
  const status = process.platform === 'linux' ? readFileSync('/proc/self/status', 'utf8') : ''
  const peak = /VmHWM:\s*(\d+)/.exec(status)
  return { ...process.resourceUsage(), ...(peak && { maxRSS: Number(peak[1]) }) }
}

if (isMainThread) process.on('exit', () => writeSync(3, JSON.stringify(usage())))
