import { z } from 'zod'
import { isLoopback } from '../core/http.js'
import { flag, httpUrl, secret, text } from './values.js'

const safeUrl = httpUrl.refine(
  (url) => !URL.canParse(url) || url.startsWith('https:') || isLoopback(new URL(url)),
  'expected an https URL, since secrets are sent to it',
)

const space = z.string().regex(/^[a-zA-Z][\w-]{0,42}$/, 'expected a letter and up to 42 letters, digits, - and _')
const version = z.union([text, z.int().transform(String)], { error: 'expected text; quote a version such as "1.0"' })
const versioned = { space, externalId: text, version }

export const cognite = z
  .strictObject({
    type: z.literal('cognite'),
    url: safeUrl.describe('The cluster, such as https://westeurope-1.cognitedata.com'),
    project: text,
    auth: z.strictObject({
      tokenUrl: safeUrl,
      clientId: text,
      clientSecret: secret,
      scope: text.optional().describe('By default <url>/.default, unless audience is set'),
      audience: text.optional().describe('For identity providers that ask for one, such as Auth0'),
    }),
    instanceSpace: space.optional().describe('For rows that have no space column'),
    view: z.strictObject(versioned).optional(),
    dataModel: z
      .strictObject({
        ...versioned,
        type: text.describe("The external id of one of the model's views"),
        relationship: text.optional().describe('A connection property of that type, to write its edges'),
      })
      .optional(),
    edgeType: z.strictObject({ space, externalId: text }).optional().describe('Write edges of this type'),
    ignoreNullFields: flag.default(false).describe('A null leaves the property as it is, rather than clearing it'),
    autoCreateDirectRelations: flag
      .default(true)
      .describe('Create a node that a direct relation names, if it is missing'),
    deleteMissing: flag.default(false).describe("Delete the instances that have left the query's result"),
  })
  .refine(
    ({ view, dataModel, edgeType }) => (dataModel ? !view : view || edgeType),
    'expected either view or dataModel, or edgeType alone',
  )

export type CogniteSettings = z.output<typeof cognite>
