import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import tls from 'node:tls'
import { generate } from 'selfsigned'
import { scratch } from '../scratch.js'

const altNames = [
  { type: 2, value: 'localhost' },
  { type: 7, ip: '127.0.0.1' },
]
const made = await generate([{ name: 'commonName', value: 'localhost' }], {
  keyType: 'ec',
  algorithm: 'sha256',
  notBeforeDate: new Date(Date.now() - 3_600_000),
  extensions: [{ name: 'subjectAltName', altNames }],
})

export const SERVER_TLS = { key: made.private, cert: made.cert }

/** For NODE_EXTRA_CA_CERTS, by which a child process trusts the stand-in. */
export const CA_FILE = join(scratch(), 'ca.pem')
writeFileSync(CA_FILE, made.cert)

// Node 20 reads that variable only at its start. This does the same for clients in this process.
const { createSecureContext } = tls
tls.createSecureContext = (options) => createSecureContext({ ...options, ca: options?.ca ?? made.cert })
