/** One thing that `check` tries. It returns what it found, or throws an error that names the remedy. */
export interface Check {
  name: string
  run(): Promise<string>
}
