import {
  createDefaultHttpClient,
  createEmptyPipeline,
  createHttpHeaders,
  createPipelineRequest,
  type HttpMethods,
  type Pipeline,
  proxyPolicy,
} from '@azure/core-rest-pipeline'
import { type HttpReply, type Service, unreachable } from './errors.js'

export interface Call {
  method?: HttpMethods
  headers?: Record<string, string>
  body?: Buffer | string
}

const TIMEOUT_MS = 30_000

const client = createDefaultHttpClient()
let pipeline: Pipeline | undefined

function proxied(): Pipeline {
  const created = createEmptyPipeline()
  created.addPolicy(proxyPolicy())
  return created
}

/** One attempt, by the transport of Azure's own clients, so that all calls to Fabric heed the same proxy settings. */
export async function send(service: Service, url: URL | string, token: string, call: Call = {}): Promise<HttpReply> {
  const abortSignal = AbortSignal.timeout(TIMEOUT_MS)
  const headers = createHttpHeaders({ ...call.headers, authorization: `Bearer ${token}` })
  try {
    const request = createPipelineRequest({ ...call, url: String(url), headers, abortSignal })
    const response = await (pipeline ??= proxied()).sendRequest(client, request)
    return { status: response.status, headers: new Headers(response.headers.toJSON()), body: response.bodyAsText ?? '' }
  } catch (error) {
    throw unreachable(service, abortSignal.aborted ? `no answer in ${TIMEOUT_MS / 1000} s` : error)
  }
}

export function jsonOf<T>(service: Service, { body }: HttpReply): T {
  try {
    return JSON.parse(body) as T
  } catch {
    // The parser's own message would quote the body, which may be a secret.
    throw unreachable(service, 'its answer is not JSON')
  }
}
