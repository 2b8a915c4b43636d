#!/usr/bin/env node
// The installed command. It loads the bundle's files, which are CommonJS and lie beside it, with their bytecode.
import { join } from 'node:path'
import { compile } from './compiled-code.js'

const modules = new Map<string, { exports: unknown }>()

function load(id: string): unknown {
  if (!id.startsWith('./')) return require(id)
  if (!modules.has(id)) {
    const [file, module] = [join(__dirname, id), { exports: {} }]
    modules.set(id, module)
    compile(file).runInThisContext()(module.exports, load, module, file, __dirname)
  }
  return modules.get(id)!.exports
}

load('./cli.js')
