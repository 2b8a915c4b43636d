#!/usr/bin/env node
// The installed command. The bundle lies beside it, and is CommonJS.

// From Node 22 on, this keeps what V8 compiled for the next start.
const modules = require('node:module') as { enableCompileCache?(): void }
modules.enableCompileCache?.()
require('./cli.js')
