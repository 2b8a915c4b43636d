import type { AccessToken, TokenCredential } from '@azure/identity'
import type { IdentitySettings } from '../config/fabric.js'
import type { SecretReader } from '../config/values.js'
import { signInError } from './errors.js'

export const SCOPES = {
  api: 'https://api.fabric.microsoft.com/.default',
  oneLake: 'https://storage.azure.com/.default',
  sql: 'https://database.windows.net/.default',
  vault: 'https://vault.azure.net/.default',
} as const

const RENEW_BEFORE_MS = 300_000
const TIMEOUT_MS = 60_000

async function credentialFor(
  settings: IdentitySettings,
  authorityHost: string | undefined,
  readSecret: SecretReader,
): Promise<TokenCredential> {
  const azure = await import('@azure/identity')
  // Discovery asks Microsoft's public cloud about the authority, which a private network may not reach.
  const options = authorityHost ? { authorityHost, disableInstanceDiscovery: true } : {}
  switch (settings.type) {
    case 'service-principal': {
      const { tenantId, clientId, clientSecret, certificate, certificatePassword } = settings
      if (clientSecret)
        return new azure.ClientSecretCredential(tenantId, clientId, await readSecret(clientSecret), options)
      const pem = {
        certificate: await readSecret(certificate!),
        certificatePassword: certificatePassword && (await readSecret(certificatePassword)),
      }
      return new azure.ClientCertificateCredential(tenantId, clientId, pem, options)
    }
    case 'workload': {
      const { tenantId, clientId, tokenFile } = settings
      return new azure.WorkloadIdentityCredential({ ...options, tenantId, clientId, tokenFilePath: tokenFile })
    }
    case 'managed':
      return new azure.ManagedIdentityCredential({ clientId: settings.clientId })
    case 'default':
      return new azure.DefaultAzureCredential({ ...options, tenantId: settings.tenantId })
  }
}

function inTime<T>(attempt: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error(`no answer in ${TIMEOUT_MS / 1000} s`)), TIMEOUT_MS)
    attempt.then(resolve, reject).finally(() => clearTimeout(timer))
  })
}

/** One credential, and its tokens. They are kept here because some credentials would run a program for each. */
export class Identity {
  readonly #create: () => Promise<TokenCredential>
  readonly #tokens = new Map<string, { token: Promise<AccessToken>; renewAtMs: number }>()
  #credential: Promise<TokenCredential> | undefined
  #hasWorked = false

  constructor(settings: IdentitySettings, authorityHost: string | undefined, readSecret: SecretReader) {
    this.#create = () => credentialFor(settings, authorityHost, readSecret)
  }

  token(scope: string): Promise<AccessToken> {
    const held = this.#tokens.get(scope)
    if (held && Date.now() < held.renewAtMs) return held.token
    const fresh = { token: this.#fetch(scope), renewAtMs: Infinity }
    this.#tokens.set(scope, fresh)
    return fresh.token.then((token) => {
      fresh.renewAtMs = token.expiresOnTimestamp - RENEW_BEFORE_MS
      return token
    })
  }

  /** For a client library, which gets this scope whatever a server tells it to ask for. */
  credential(scope: string): TokenCredential {
    return { getToken: () => this.token(scope) }
  }

  /** Drops the credential too: it has a cache of its own, and its secret may have been rotated. */
  forget(): void {
    this.#tokens.clear()
    this.#credential = undefined
  }

  async #fetch(scope: string): Promise<AccessToken> {
    try {
      const credential = await (this.#credential ??= this.#create())
      const token = await inTime(credential.getToken(scope))
      if (!token) throw new Error('no token was issued')
      this.#hasWorked = true
      return token
    } catch (error) {
      this.forget()
      throw signInError(error, this.#hasWorked)
    }
  }
}
