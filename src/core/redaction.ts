/** Masking anything shorter would garble ordinary words, and give the secret away by doing so. */
const SHORTEST_SECRET = 6
const secrets = new Set<string>()

/** Remembers a secret, so that it is masked even if a library or a server echoes it. */
export function guardSecret(secret: string): string {
  if (secret.length >= SHORTEST_SECRET) secrets.add(secret).add(JSON.stringify(secret).slice(1, -1))
  return secret
}

/** Applied to every log line and error on its way out. */
export function redact(text: string): string {
  let safe = text.replace(/(?<=:\/\/)[^\s/@"]+@/g, '***@')
  for (const secret of secrets) safe = safe.replaceAll(secret, '***')
  return safe
}
