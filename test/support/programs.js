import { spawnSync } from 'node:child_process'

/** Options for a test that skips unless the program is on PATH. */
export const needs = (program) => ({
  skip: spawnSync(program, ['--version']).error ? `${program} is not installed; .ci/tools installs it` : false,
})

export const { PEER_PYTHON } = process.env

/** Options for a test that skips unless the Python at PEER_PYTHON has the package. */
export function needsPython(name) {
  const probe = `import importlib.util, sys; sys.exit(not importlib.util.find_spec("${name}"))`
  const isThere = PEER_PYTHON && spawnSync(PEER_PYTHON, ['-c', probe]).status === 0
  return { skip: !isThere && `needs PEER_PYTHON, a Python with ${name}; .ci/tools installs it` }
}
