// Usage: npm run build && node grafana/build.js
// Writes the dashboard, and the table of metrics in docs/operating.md.
import { writeFile } from 'node:fs/promises'
import { generatedFiles } from './source/generated.js'

for (const [path, content] of await generatedFiles()) await writeFile(path, content)
