import { crc32, deflateRawSync } from 'node:zlib'

function fields(...pairs) {
  return Buffer.concat(
    pairs.map(([bytes, value]) => {
      const field = Buffer.alloc(bytes)
      field.writeUIntLE(value, 0, bytes)
      return field
    }),
  )
}

/** A zip archive of files by name. */
export function zip(files) {
  const [bodies, directory] = [[], []]
  let offset = 0
  for (const [path, text] of Object.entries(files)) {
    const [name, content] = [Buffer.from(path), Buffer.from(text)]
    const packed = deflateRawSync(content)
    const sizes = fields([4, crc32(content)], [4, packed.length], [4, content.length], [2, name.length], [2, 0])
    const facts = Buffer.concat([fields([2, 20], [2, 0x800], [2, 8], [4, 0]), sizes])
    bodies.push(Buffer.concat([fields([4, 0x04034b50]), facts, name, packed]))
    directory.push(fields([4, 0x02014b50], [2, 20]), facts, fields([6, 0], [4, 0], [4, offset]), name)
    offset += bodies.at(-1).length
  }
  const listed = Buffer.concat(directory)
  const end = fields(
    [4, 0x06054b50],
    [4, 0],
    [2, bodies.length],
    [2, bodies.length],
    [4, listed.length],
    [4, offset],
    [2, 0],
  )
  return Buffer.concat([...bodies, listed, end])
}

const OFFICE = 'http://schemas.openxmlformats.org/officeDocument/2006/relationships'

function cellXml(cell, ref) {
  if (cell instanceof Date) return `<c r="${ref}" s="1"><v>${cell.getTime() / 86_400_000 + 25_569}</v></c>`
  if (cell.formula)
    return `<c r="${ref}"${cell.error ? ' t="e"' : ''}><f>${cell.formula}</f><v>${cell.error ?? cell.value ?? ''}</v></c>`
  if (cell.style) return `<c r="${ref}" s="${cell.style}"><v>${cell.value}</v></c>`
  if (typeof cell === 'number') return `<c r="${ref}"><v>${cell.toPrecision(17)}</v></c>`
  return `<c r="${ref}" t="inlineStr"><is><t>${cell}</t></is></c>`
}

/**
 * A workbook of sheets by name, each a list of rows of text, numbers, dates, `{ formula, error, value }` and
 * `{ style, value }`. Style 1 is a date and time, and 2 and 3 are durations. `settings` is XML for the workbook.
 */
export function workbook(sheets, settings = '') {
  const each = (write) => Object.keys(sheets).map(write).join('')
  const rowXml = (row, at) =>
    `<row r="${at + 1}">${row.map((cell, column) => cellXml(cell, 'ABCDEFGH'[column] + (at + 1))).join('')}</row>`
  return zip({
    '[Content_Types].xml': '<Types/>',
    'xl/workbook.xml': `<workbook xmlns:r="${OFFICE}">${settings}<sheets>${each((name, n) => `<sheet name="${name}" sheetId="${n + 1}" r:id="s${n}"/>`)}</sheets></workbook>`,
    'xl/_rels/workbook.xml.rels': `<Relationships>${each((_, n) => `<Relationship Id="s${n}" Type="${OFFICE}/worksheet" Target="worksheets/${n}.xml"/>`)}<Relationship Id="t" Type="${OFFICE}/styles" Target="styles.xml"/></Relationships>`,
    'xl/styles.xml': `<styleSheet><numFmts><numFmt numFmtId="164" formatCode="[h]:mm"/></numFmts><cellXfs>${[0, 22, 46, 164].map((id) => `<xf numFmtId="${id}"/>`).join('')}</cellXfs></styleSheet>`,
    ...Object.fromEntries(
      Object.values(sheets).map((rows, n) => [
        `xl/worksheets/${n}.xml`,
        `<worksheet><sheetData>${rows.map(rowXml).join('')}</sheetData></worksheet>`,
      ]),
    ),
  })
}
