// `Name,City` and `Anna,Paris` are written alike, so only their meaning tells a header from a row. A word that is
// missing here costs a table the setting `header: true`, and never a wrong result.
const WORDS = `account address amount author brand category city code color colour comment company country currency
  customer date day department description email group id item key kind label language location message month name note
  number owner phone price product quantity region role size sku source status tag text time title type unit url user
  value vendor year`

const COMMON_NAME = new RegExp(`^(\\w+[ _])?(${WORDS.split(/\s+/).join('|')})s?$`, 'i')

/** Whether columns are often called so, as in `City`, `First Name` or `customerId`. */
export const isCommonName = (cell: string): boolean => COMMON_NAME.test(cell.replace(/(?<=[a-z])(?=[A-Z])/g, ' '))
