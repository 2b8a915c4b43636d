/** `unscaled` × 10^-`scale`. */
export interface Decimal {
  unscaled: bigint
  scale: number
}

/** Far past any column, and near enough that no number costs much time or memory. */
const MAX_DIGITS = 150_000
const NUMERAL = /^([+-]?)(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d+))?$/

/** Exact up to 10^22. */
export const POWERS_OF_TEN = Array.from({ length: 23 }, (_, exponent) => Number(`1e${exponent}`))

export function parseDecimal(text: string): Decimal | undefined {
  const [, sign, whole = '', fraction = '', exponent = '0'] = (text.length <= MAX_DIGITS && NUMERAL.exec(text)) || []
  const scale = fraction.length - Number(exponent)
  if (!(whole || fraction) || Math.abs(scale) > MAX_DIGITS) return undefined
  return { unscaled: BigInt(`${sign}${whole}${fraction}`), scale }
}

/** The unscaled value at another scale, unless digits would be lost. */
export function rescale({ unscaled, scale }: Decimal, to: number): bigint | undefined {
  if (to === scale) return unscaled
  const factor = 10n ** BigInt(Math.abs(to - scale))
  if (to > scale) return unscaled * factor
  return unscaled % factor === 0n ? unscaled / factor : undefined
}

export function formatDecimal(unscaled: bigint | number, scale: number): string {
  if (scale <= 0) return unscaled ? `${unscaled}${'0'.repeat(-scale)}` : '0'
  const digits = String(unscaled < 0 ? -unscaled : unscaled).padStart(scale + 1, '0')
  return `${unscaled < 0 ? '-' : ''}${digits.slice(0, -scale)}.${digits.slice(-scale)}`
}

/** Reads big-endian two's complement, as Java writes a BigDecimal's unscaled value. */
export function decimalOfBytes(bytes: Buffer, scale: number): string | undefined {
  if (!bytes.length || bytes.length > MAX_DIGITS / 2 || !Number.isInteger(scale) || Math.abs(scale) > MAX_DIGITS)
    return undefined
  return formatDecimal(BigInt.asIntN(bytes.length * 8, BigInt(`0x${bytes.toString('hex')}`)), scale)
}

/** Whether a double gives back every digit of the numeral. */
export function survivesAsDouble(text: string): boolean {
  const value = Number(text)
  if (String(value) === text) return true
  const significant = (numeral: string): string => numeral.replace(/[eE].*|\D/g, '').replace(/^0+/, '')
  const all = significant(text)
  if (all.length > 100) return false
  const digits = all.replace(/0+$/, '')
  if (!digits) return true
  return Number.isFinite(value) && significant(value.toPrecision(digits.length)) === digits
}

/** With no exponent, and no zeros at the end of its fraction beyond `leastScale`. */
export function formatShortest({ unscaled, scale }: Decimal, leastScale = 0): string {
  const [whole, fraction = ''] = formatDecimal(unscaled, scale).split('.')
  let end = fraction.length
  while (fraction[end - 1] === '0') end--
  const digits = fraction.slice(0, end).padEnd(leastScale, '0')
  return digits ? `${whole}.${digits}` : whole!
}

/** The fewest digits that give a 32-bit float back. */
export function formatSingle(value: number): string {
  let digits = 1
  while (digits < 9 && Math.fround(Number(value.toPrecision(digits))) !== value) digits++
  return String(Number(value.toPrecision(digits)))
}
