import { z } from 'zod'
import { path, secret, text } from './values.js'

const tenantId = text.regex(/^[\w.-]+$/, "expected the tenant's GUID or domain name")

const servicePrincipal = z
  .strictObject({
    type: z.literal('service-principal'),
    tenantId,
    clientId: text,
    clientSecret: secret.optional(),
    certificate: secret.optional().describe('The certificate and its private key, as PEM'),
    certificatePassword: secret.optional(),
  })
  .refine((given) => !given.clientSecret !== !given.certificate, 'expected one of clientSecret and certificate')

const identity = z.discriminatedUnion('type', [
  servicePrincipal,
  z.strictObject({
    type: z.literal('workload'),
    tenantId: tenantId.optional(),
    clientId: text.optional(),
    tokenFile: path.optional(),
  }),
  z.strictObject({
    type: z.literal('managed'),
    clientId: text.optional().describe('Of a user-assigned identity'),
  }),
  z.strictObject({ type: z.literal('default'), tenantId: tenantId.optional() }),
])

export type IdentitySettings = z.output<typeof identity>

export const needsVault = (settings: IdentitySettings): boolean =>
  Object.values(settings).some((value) => typeof value === 'object' && 'keyVault' in value)

// Tokens are sent to these, so never in the clear.
const origin = z.url({ protocol: /^https$/, error: 'expected an https URL' }).transform((url) => new URL(url).origin)

const endpoints = z.strictObject({
  authority: origin.optional().describe('Microsoft Entra ID'),
  api: origin.prefault('https://api.fabric.microsoft.com'),
  oneLake: origin.prefault('https://onelake.dfs.fabric.microsoft.com'),
  oneLakeBlob: origin.optional().describe('By default oneLake, with blob in place of dfs'),
  sql: text
    .regex(/^[\w.-]+([,:]\d{1,5})?$/, 'expected a host name, with or without a port')
    .optional()
    .describe("By default the warehouse's SQL connection string"),
})

export type Endpoints = z.output<typeof endpoints>

/** Who the connector is to Azure and Fabric, and where their endpoints are. Top-level keys of the connector file. */
export const azureOptions = {
  identity: identity.prefault({ type: 'default' }).describe("Who signs in to Fabric; by default Azure's default chain"),
  vaultIdentity: identity
    .refine((settings) => !needsVault(settings), 'expected an identity whose own secret is not in Key Vault')
    .optional()
    .describe('Who reads Key Vault, if not identity'),
  endpoints: endpoints.prefault({}),
}

/** Where a lakehouse's files are: in a folder, or on OneLake. */
export const lakeLocation = {
  path: path.optional().describe('A folder, in place of the Fabric names'),
  workspace: text.optional().describe('Name or GUID'),
  lakehouse: text.optional().describe('Name or GUID'),
}

export type LakeLocation = z.output<z.ZodObject<typeof lakeLocation>>

/** For `superRefine` on settings that spread `lakeLocation`: either `path`, or all the `required` Fabric names. */
export function pathOrFabricNames(
  required: string[] = ['workspace', 'lakehouse'],
  optional: string[] = [],
): (settings: Record<string, unknown>, context: z.RefinementCtx) => void {
  return (settings, context) => {
    const [wrong, message] = settings.path
      ? [[...required, ...optional].filter((key) => settings[key]), 'is for Fabric, and path is for a folder; keep one']
      : [required.filter((key) => !settings[key]), `is missing; expected ${required.join(', ')}, or else path`]
    for (const key of wrong) context.addIssue({ code: 'custom', path: [key], message })
  }
}
