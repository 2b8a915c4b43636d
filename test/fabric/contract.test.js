import { describeDestination } from '../support/destination-contract.js'
import { COLLATIONS, startFabric } from '../support/fabric/index.js'
import { ON_ONELAKE } from '../support/lakehouse.js'
import { scratch } from '../support/scratch.js'

const fabric = await startFabric({ collation: COLLATIONS.caseInsensitive })
await describeDestination('the embedded warehouse', { destination: { type: 'warehouse', path: scratch() } })
await describeDestination('the Fabric stand-in', fabric.settings)
await describeDestination('a lakehouse on the stand-in', { ...fabric.access, destination: ON_ONELAKE })
