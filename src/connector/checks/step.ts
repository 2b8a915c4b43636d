/** What a check found that is allowed, but is more likely a mistake. */
export interface Warning {
  warning: string
}

/** A check that is skipped unless those that it `needs`, which come before it, have passed. */
export interface Step {
  name: string
  run(): Promise<string | Warning>
  needs?: Step[]
}
