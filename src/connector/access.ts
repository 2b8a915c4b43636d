import type { Connector } from '../config/connector.js'
import type { LakeLocation } from '../config/fabric.js'
import type { SecretReader } from '../config/values.js'
import type { Context } from '../core/context.js'
import type { Lake } from '../core/lake.js'
import type { Fabric } from '../fabric/fabric.js'

/** What the parts of a connector are made from. */
export interface Access {
  readonly connector: Connector
  readonly context: Context
  readonly readSecret: SecretReader
  /** One for the process. Nothing of Azure's is loaded or called until it is asked for. */
  fabric(): Promise<Fabric>
  lake(location: LakeLocation): Promise<Lake>
}
