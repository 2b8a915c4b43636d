import { existsSync, readFileSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { Script } from 'node:vm'

// Compiling the bundle takes longer than most commands' work, so the build keeps V8's bytecode beside it. Node's own
// compile cache needs Node 22, and a first run that may write.

/** Bytecode fits only the Node that made it. */
export const bytecodeOf = (file: string): string =>
  join(dirname(file), `${process.version}-${process.arch}`, `${basename(file)}.bin`)

/** A CommonJS file as a script whose value is the module's function. */
export function compile(file: string): Script {
  const source = `(function (exports, require, module, __filename, __dirname) {${readFileSync(file, 'utf8')}\n})`
  const bytecode = bytecodeOf(file)
  return new Script(source, { filename: file, cachedData: existsSync(bytecode) ? readFileSync(bytecode) : undefined })
}
