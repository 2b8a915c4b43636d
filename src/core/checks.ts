/** What a check found that is allowed, but is more likely a mistake. */
export interface Warning {
  warning: string
}

/** One thing that `check` tries. It returns what it found, or throws an error that names the remedy. */
export interface Check {
  name: string
  run(): Promise<string | Warning>
  /** It is skipped unless these, which come before it, have passed. */
  needs?: Check[]
}
