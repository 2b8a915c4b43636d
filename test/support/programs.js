import { spawnSync } from 'node:child_process'

/** Options for a test that skips unless the program is on PATH. */
export const needs = (program) => ({
  skip: spawnSync(program, ['--version']).error ? `${program} is not installed; .ci/tools installs it` : false,
})
