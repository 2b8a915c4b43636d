// Runs a connector once and prints the seconds that each stage took. Stages overlap. Usage: stages.js FILE
import { loadConnector } from '#src/config/load.js'
import { run } from '#src/operations/run/run.js'
import { Services } from '#src/connector/services.js'
import { createContext } from '#src/core/context.js'

const context = createContext()
const seconds = {}
context.events.on('timed', ({ stage, ms }) => (seconds[stage] = (seconds[stage] ?? 0) + ms / 1000))
await run(new Services(await loadConnector(process.argv[2]), context), { once: true })
process.stdout.write(JSON.stringify(seconds), () => process.exit(0))
