import type { Connector } from '../config/connector.js'
import type { SecretReader } from '../config/values.js'
import type { Context } from '../core/context.js'

/** The connector's identity, and Fabric's REST API. Methods make one attempt, and throw a classified `SyncError`. */
export class Fabric {
  constructor(_connector: Connector, _readSecret: SecretReader, _context: Context) {
    throw new Error('not built')
  }

  /** An access token for any scope, renewed as needed. */
  async token(_scope: string): Promise<string> {
    throw new Error('not built')
  }

  async readVaultSecret(_url: string): Promise<string> {
    throw new Error('not built')
  }

  /** Resolves names or GUIDs. `type` is Fabric's item type, such as `Notebook`. */
  async findItem(_workspace: string, _type: string, _item: string): Promise<{ workspaceId: string; itemId: string }> {
    throw new Error('not built')
  }

  /** A successful response. `path` is relative to `/v1/`, or a URL on the same host that Fabric gave us. */
  async rest(_path: string, _init?: { method?: string; body?: unknown }): Promise<Response> {
    throw new Error('not built')
  }
}
