// `Name,City` and `Anna,Paris` are written alike, so only their meaning tells a header from a row. A word that is
// missing here costs a table the setting `header: true`, and never a wrong result.
const ENDINGS = 'address|amount|category|code|date|description|email|id|key|name|number|phone|status|type|url'
const WORDS = `account author brand city color colour comment company country currency customer day department first from
  group host item kind label language last location message month note owner price product quantity region role size sku
  source state surname tag team text time title unit user value vendor word year`

const COMMON_NAME = new RegExp(`^(([\\w ]+[ _])?(${ENDINGS})|${WORDS.split(/\s+/).join('|')})s?$`, 'i')

/** Whether columns are often called so, as in `City`, `First Name` or `customerId`. */
export const isCommonName = (cell: string): boolean => COMMON_NAME.test(cell.replace(/(?<=[a-z])(?=[A-Z])/g, ' '))
