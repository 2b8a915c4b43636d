// With a rebase mode of LEGACY, Spark stores dates before 1582-10-15 as the Julian calendar counts them, and marks the
// file. Read as they are, they would be up to ten days out, and for good once a rewrite had dropped the mark.
import { DAY_MICROS } from '../core/clock.js'
import { quoteText } from '../core/sql.js'

/** In days since 1970. */
const FIRST_GREGORIAN_DAY = -141_427
const JULIAN_MARCH_OF_YEAR_0 = -719_470
const YEAR_1900 = -25_567
const UTC = /^((Etc\/)?(UTC|GMT)|Z|\+00:00)$/
const OTHER_ZONE =
  'Spark wrote times before 1900 in its LEGACY calendar and a time zone other than UTC, which this release cannot read. Rewrite those rows in Spark with spark.sql.parquet.datetimeRebaseModeInWrite and int96RebaseModeInWrite set to CORRECTED.'

/** SQL for how many days later the Julian calendar reaches a date. */
function daysBehind(day: string): string {
  const century = `floor((${day} - (${JULIAN_MARCH_OF_YEAR_0})) / 36525)`
  return `if(${day} < ${FIRST_GREGORIAN_DAY}, ${century} - floor(${century} / 4) - 2, 0)::INTEGER`
}

export const fromLegacyDate = (date: string): string => `(${date} - ${daysBehind(`(${date} - DATE '1970-01-01')`)})`

/** Before 1900, Spark also shifts times by the history of the writer's `zone`, as Java knows it. */
export function fromLegacyTimestamp(timestamp: string, zone: string): string {
  const micros = `epoch_us(${timestamp})`
  const day = `(${micros} // ${DAY_MICROS} - (${micros} % ${DAY_MICROS} < 0)::INTEGER)`
  const shift = UTC.test(zone)
    ? `${daysBehind(day)} * ${DAY_MICROS}`
    : `CASE WHEN ${day} < ${YEAR_1900} THEN error(${quoteText(OTHER_ZONE)}) ELSE 0 END`
  return `make_timestamptz(${micros} - ${shift})`
}
