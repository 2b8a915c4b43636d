import assert from 'node:assert/strict'
import { createWriteStream, readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { pipeline } from 'node:stream/promises'
import { test } from 'node:test'
import { isDeepStrictEqual } from 'node:util'
import avsc from 'avsc'
import { run } from '#src/operations/run/run.js'
import { tableSettings } from '#src/config/table-settings.js'
import { withSession } from '#src/duckdb/engine.js'
import { feedIn } from '../support/feed.js'
import { servicesIn } from '../support/in-process.js'

const CELLS = "COLUMNS('^[^_]')"
const keyed = { key: ['id'] }

/** Each case is a table of one feed: its files by name, then the rows or the error, then its settings. */
async function checkCases(cases) {
  const entries = Object.entries(cases).map(([name, [files, expected, settings = {}]], index) => ({
    name,
    table: `t${index}`,
    files: typeof files === 'string' ? { '1/a.csv': files } : files,
    expected,
    settings,
  }))
  const feed = feedIn(Object.fromEntries(entries.map(({ table, settings }) => [table, settings])))
  for (const { table, files } of entries) feed.put(files, { root: join(feed.root, table) })
  const { stopped } = await feed.attempt()
  const wrong = {}
  for (const { name, table, expected } of entries) {
    const found = stopped.get(`dbo.${table}`)?.message ?? (await feed.rows(CELLS, table))
    if (expected instanceof RegExp ? !expected.test(found) : !isDeepStrictEqual(found, expected)) wrong[name] = found
  }
  assert.deepEqual(wrong, {})
}

test('a first row is the header unless it cannot be, and a doubt names its setting', () =>
  checkCases({
    'a gap under it': ['item,size\n\nshirt,XL\nshoe,42\n', ['shirt|XL', 'shoe|42']],
    'an empty first name': [',city\nann,Paris\nbob,-\n', ['ann|Paris', 'bob|-']],
    'an empty last name': ['id,name,\n1,a,x\n2,b,y\n', ['1|a|x', '2|b|y']],
    'one column of codes': ['code\nA7\n12\n', ['12', 'A7']],
    'separators in cells': ['id,tags\n1,a;b;c\n2,d;e;f\n', ['1|a;b;c', '2|d;e;f']],
    'a title above words': ['Our shops\n\nname,city\nann,Paris\n', ['ann|Paris']],
    'a title or one column': ['name\nLi, Wei\nDoe, Jo\n', /skipLines/],
    'a title or unnamed columns': ['name,,\nann,a,b\nbob,c,d\n', /skipLines/],
    'a title as wide as the table': ['Sales,North\n\nid,n\n1,2\n', /skipLines/],
    'the same, skipped': ['Sales,North\n\nid,n\n1,2\n', ['1|2'], { skipLines: 2 }],
    'a title above one column': ['Report for January\n\nid\n1\n', /skipLines/],
    units: ['name,weight\n,kg\nAl,70\n', /firstRow/],
    'a dash for no unit': ['name,n\n,-\nAl,70\n', /firstRow/],
    'rare names above a stray word': ['Kunde,Betrag\nAl,inf\nBo,1\nCy,5\n', ['Al|inf', 'Bo|1', 'Cy|5']],
    'no header': ['1,Anna\n2,Bob\n', /header looks like data/],
    'no header, and one row': ['Anna,12.50\n', /header to a list/],
    'no header, and no figures': ['ann@a.example,Paris\nbob@b.example,Rome\n', /header looks like data/],
    'no header, and codes': ['SKU-1,red\nSKU-22,blue\n', /header looks like data/],
    'no header, and a word that comes again': ['ann,Paris\nbob,Rome\ncy,Paris\ndi,Oslo\n', /header looks like data/],
    'no header, and codes of many letters': ['A7,Anna\nB9,Bob\n', /header looks like data/],
    'no header, and days in words': ['Anna,Jan 5 2026\nBob,Feb 6 2026\n', /header looks like data/],
    'no header, and plain words': ['Anna,Paris\nBob,Rome\n', /header looks like data/],
    'no header, and one column': ['apple\npear\n', /header looks like data/],
    'no header, and a value that is a common name': ['alice,user\nbob,admin\n', /header looks like data/],
    'no header, and a value unlike the others': ['Anna,paris\nBob,Rome\n', /header looks like data/],
    'no header, and letters': ['ann,f\nbob,m\n', /header looks like data/],
    'no header, and an amount like a year': ['Anna,2000\nBob,1500\n', /header looks like data/],
    'no header later, and a word that is a name': [
      { '1/a.csv': 'fruit,orange\nA1,5\n', '2/a.csv': 'pear,orange\nplum,blue\n' },
      /header looks like data/,
    ],
    'common names above words like them': ['Surname,Home Country\nLi,Peru\n', ['Li|Peru']],
    'a name in a value': ['Anna,Kansas City\nBob,Rome\n', /header looks like data/],
    'years beside a rare name': ['Land,2023,2024\nPeru,1,2\n', ['1|2|Peru']],
    'a header of two rows': ['id,Likes,,,\n,tea,milk,soda,beer\n1,2,3,4,5\n', /skipLines/],
    'rare names above other words': ['art,heimat\nLöwe,Savanne\n', ['Löwe|Savanne']],
    'rare names that are vouched for': ['Art,Heimat\nLöwe,Savanne\n', ['Löwe|Savanne'], { header: true }],
    'rare names that the table has': [
      {
        '1/a.csv': 'Art,Heimat\nB7,Meer\n',
        '2/a.csv': 'Art,Heimat\nWal,Meer\n',
        '3/a.csv': 'Zoo,Ost\n\nArt,Heimat\nAal,See\n',
      },
      ['Aal|See', 'B7|Meer', 'Wal|Meer'],
    ],
    'a title right above rare names': ['Bericht\nKunde,Betrag\nAnna,5\n', ['Anna|5']],
    'a wide title above rare names': ['Umsatz,Nord\n\nKunde,Betrag\nAnna,5\n', /skipLines/],
    'names with digits': ['ICD10,Address 2,30d\nA01,Suite 5,7\n', ['A01|Suite 5|7']],
    'years as names': ['2023,2024,region\n10,20,N\n', ['10|20|N']],
    'a title from a sheet of two columns': ['Sales,\n,\nname,n\nann,5\n', ['ann|5']],
    'a title from a sheet of words': ['Shops,,\n,,\nname,city,kind\nann,Paris,a\n', ['ann|Paris|a']],
    'one column with a bad row': ['text\nhello, you\na\nb\n', ['a', 'b']],
    'names given': ['1,Anna\n2,Bob\n', ['1|Anna', '2|Bob'], { header: ['id', 'name'], ...keyed }],
    'names made up': ['\n1;Anna\n2;Bob\n', ['1|Anna', '2|Bob'], { header: false }],
    'months as names': ['region,2024-01\nN,10\n', ['N|10'], { header: true }],
    'no header in a later file': [{ '1/a.csv': 'name,city\nann,Paris\n', '2/a.csv': 'bob,Rome\ncy,Oslo\n' }, /header/],
    'two separators': ['name;price, EUR\nx;1,5\n', /delimiter/],
  }))

test('quotes in a file of tabs never swallow a row', () =>
  checkCases({
    stray: ['id\tnote\n1\t"Heavy" duty\n2\t5" pipe\n', ['1|"Heavy" duty', '2|5" pipe']],
    quoting: ['id\tnote\tn\n1\t"two\nlines"\t3\n', ['1|two\nlines|3']],
    either: ['id\tnote\n1\t"big\n2\tmid\n3\t5"\n', /quote/],
    both: ['id\tnote\n1\t"Heavy" duty\n2\t"light"\n', /quote/],
    settled: ['id\tnote\n1\t"big\n3\t5"\n', ['1|"big', '3|5"'], { quote: '' }],
  }))

test('totals are not rows, however they are labelled', () =>
  checkCases({
    'beside a word': ['sku,currency,n\nA,EUR,1\nTotal,EUR,1\n', ['A|EUR|1']],
    'above a note': ['sku,n\nA,1\nTOTAL (EUR),1\nEnd of report\n', ['A|1']],
    'labelled last': ['n,sku\n1,A\n1,Total\n', ['1|A']],
    'at the top': ['sku,n\nTotal,3\nA,1\nB,2\n', ['A|1', 'B|2']],
    'a name among the rows': ['sku,n\nA,1\nTotal,2\nSum,3\n', ['A|1', 'Total|2'], { lastRow: 'totals' }],
    'with no label': ['sku,n\nA,1\nB,2\n,3\n', ['A|1', 'B|2']],
    'with no label, and no sum': ['sku,n\nA,1\nB,2\n,7\n', ['A|1', 'B|2', 'null|7']],
    'said to be data': ['sku,n\nA,1\nB,2\n,3\n', ['A|1', 'B|2', 'null|3'], { lastRow: 'data' }],
    'under any label': ['k;n\nA;1.200,50\nB;3,25\nFirma;1.203,75\n', ['A|1200.50', 'B|3.25']],
    'beside an average': ['k,n,mean\na,5,2\nb,6,4\nc,7,3\n合计,18,3\n', ['a|5|2', 'b|6|4', 'c|7|3']],
    'small, with a hint': ['sku,n\nA,1\nB,2\nAll,3\n', ['A|1', 'B|2']],
    'a word under ids': ['id,n\n1,10\n2,20\nÖsszesen,30\n', ['1|10', '2|20']],
    'a sum by chance': ['sku,n,m\nA,1,9.99\nB,2,19.98\nC,3,29.97\n', ['A|1|9.99', 'B|2|19.98', 'C|3|29.97']],
    'a shop of that name': ['shop,n\nAldi,5\nTotal Wine,9\n', ['Aldi|5', 'Total Wine|9']],
    'far into a file': [`id,n\n${'item,2\n'.repeat(50_000)}Whole,100000\n`, ['item|2'], keyed],
    'round, under a label unlike the others': ['sku,n\nA,10\nB,20\nYhteensä,30\n', ['A|10', 'B|20']],
    'round, under a label like the others': [
      'region,n\nNorth,100\nSouth,250\nCompany,350\n',
      ['North|100', 'South|250'],
    ],
    'with no label, after a day': [
      'day,shop,n\n2026-01-01,A,1\n2026-01-01,B,2\n2026-01-01,,3\n',
      ['2026-01-01|A|1', '2026-01-01|B|2'],
    ],
    'above an average': ['sku,n\nA,10\nB,20\nTotal,30\nAverage,15\n', ['A|10', 'B|20']],
    'under each group': ['k,n\nA,1\nB,2\nTotal,3\nC,4\nTotal,4\nD,9\n', ['A|1', 'B|2', 'C|4', 'D|9']],
    'under the first group of a long file': [
      `id,n\nA,1\nB,2\nTotal,3\n${'C,4\n'.repeat(500)}`,
      ['A|1', 'B|2', 'C|4'],
      keyed,
    ],
    'above an average, in a long file': [`id,n\n${'C,4\n'.repeat(500)}Total,2000\nMean,4\n`, ['C|4'], keyed],
    'a shop of that name, near the end': [
      'shop,n\nBP,5\nShell,9\nTotal,7\nYPF,1\n',
      ['BP|5', 'Shell|9', 'Total|7', 'YPF|1'],
    ],
    'subtotals alone': ['sku,n\nA,1\nSubtotal,1\nB,2\n', ['A|1', 'B|2']],
    'subtotals that are data': [
      'k,n\n,kg\nSubtotal,1\nTax,2\n',
      ['Subtotal|1', 'Tax|2'],
      { firstRow: 'units', lastRow: 'data' },
    ],
    'the next id': ['id,who,n\n1,ann,10\n2,bob,5\n3,cy,15\n', ['1|ann|10', '2|bob|5', '3|cy|15']],
    'a last row with an empty cell': ['id,v\n1,a\n2,b\n3,\n', ['1|a', '2|b', '3|null']],
    'in JSON': [{ '1/a.json': '[{"k":"A","n":1},{"k":"Total","n":1}]' }, ['A|1']],
    'in JSON, with no label': [{ '1/a.jsonl': '{"k":"A","n":1}\n{"k":"B","n":2}\n{"n":3}\n' }, ['A|1', 'B|2']],
    'in JSON, first': [{ '1/a.jsonl': '{"k":null,"n":3}\n{"k":"A","n":1}\n{"k":"B","n":2}\n' }, ['A|1', 'B|2']],
    'in JSON, with subtotals': [
      { '1/a.jsonl': '{"k":"A","n":1}\n{"k":"Subtotal","n":1}\n{"k":"Total","n":1}\n' },
      ['A|1'],
      { lastRow: 'totals' },
    ],
    'said of CSV alone': [
      { '1/a.jsonl': '{"k":"A","n":1}\n{"k":"B","n":5}\n' },
      ['A|1', 'B|5'],
      { firstRow: 'units', lastRow: 'totals' },
    ],
    'in JSON, where only the setting tells': [
      { '1/a.json': '[{"k":"A","n":1},{"k":"B","n":2},{"k":"Z","n":3}]' },
      ['A|1', 'B|2'],
      { lastRow: 'totals' },
    ],
    'far into each of two JSON files': [
      Object.fromEntries(
        ['1/a.jsonl', '1/b.jsonl'].map((name) => [
          name,
          `${'{"id":"x","n":2}\n'.repeat(5000)}{"id":"whole","n":10000}\n`,
        ]),
      ),
      ['x|2'],
      keyed,
    ],
    'with subtotals': ['sku,n\nA,1\nSubtotal,1\nB,2\nGrand total,3\n', ['A|1', 'B|2'], { lastRow: 'totals' }],
  }))

test('totals in Parquet and Avro are dead letters', async () => {
  const feed = feedIn({ u: { lastRow: 'totals' }, v: { lastRow: 'data' } })
  const [parquet, avro] = ['a.parquet', 'a.avro'].map((name) => join(feed.folder, name))
  const rows = "SELECT if(i < 500, 'shop', 'chain') AS k, if(i < 500, 1.5, 750) AS n FROM range(501) AS t (i)"
  await withSession((session) => session.run(`COPY (${rows}) TO '${parquet}'`))
  const fields = [
    { name: 'k', type: 'string' },
    { name: 'n', type: 'int' },
  ]
  const encoder = new avsc.streams.BlockEncoder({ type: 'record', name: 'Row', fields })
  await pipeline(
    [
      { k: 'shop', n: 4 },
      { k: 'Total', n: 4 },
    ],
    encoder,
    createWriteStream(avro),
  )
  for (const table of ['t', 'u', 'v'])
    feed.put({ [`${table}/1/a.parquet`]: readFileSync(parquet), [`${table}/1/b.avro`]: readFileSync(avro) })
  await feed.load()
  const sums = await Promise.all(['t', 'u', 'v'].map((table) => feed.rows('sum(n)::INT', table)))
  assert.deepEqual(sums.flat(), ['754', '754', '1508'])
  assert.deepEqual(
    (await feed.letters()).map(({ file, offset }) => `${file}:${offset}`),
    ['t/1/a.parquet:501', 't/1/b.avro:2'],
  )
})

test('a note under the table is not a row, and a row with empty cells is', () => {
  const [shops, rows] = ['shop,city,n\nAldi,Bonn,5\nLidl,Ulm,7\n', ['Aldi|Bonn|5', 'Lidl|Ulm|7']]
  return checkCases({
    padded: [`${shops}Source: ACME,,\n`, rows],
    'after a gap': [`${shops},,\nConfidential,,\n`, rows],
    several: [`${shops}Total,,12\n* provisional,,\nThanks,,\n`, rows],
    'of two cells': ['id,a,b,c\n1,x,y,z\nExported,2026-01-05,,\n', ['1|x|y|z']],
    'with a separator in it': ['id,a,b\n1,x,5\nAll figures are provisional,see our site,\n', ['1|x|5']],
    'among long names': ['name,n\nRed wool hat,5\nPrices exclude VAT,\n', ['Red wool hat|5']],
    'in JSON': [{ '1/a.jsonl': '{"id":1,"v":"a"}\n{"error":"timeout"}\n' }, ['1|a']],
    'said to be notes, and missing': [shops, rows, { lastRow: 'notes' }],
    'said to be totals': [`${shops}Source: ACME,,\n`, rows, { lastRow: 'totals' }],
    'said to be data': [`${shops}to be named,,\n`, [...rows, 'to be named|null|null'], { lastRow: 'data' }],
    'one word under many full rows': [`id,n\n${'Aldi,5\n'.repeat(10)}Confidential,\n`, ['Aldi|5'], keyed],
    'a row like the others': [`${shops}Netto,,\n`, [...rows, 'Netto|null|null']],
  })
})

test('a number is read one way or refused', () =>
  checkCases({
    'area codes': ['code\n(415)\n(212)\n', ['(212)', '(415)']],
    'among amounts': ['id,n\n1,(415)\n2,1.50\n', ['1|-415.00', '2|1.50']],
    'set to a number': ['n\n(415)\n', ['-415'], { columns: { n: 'bigint' } }],
    'a point among commas': ['id,n\n1,1.234\n', ['1|1.234']],
    'beside a decimal comma': ['id,n,sizes\n1,1.234,"1,5"\n', /decimalSeparator/],
    'beside a version': ['id;n;version\n1;1.234;1.5\n', /decimalSeparator/],
    'between tabs': ['id\tn\n1\t1.234\n', /decimalSeparator/],
    'by its own past': [
      { '1/a.csv': 'n;v\n1.234,50;1.5\n', '2/a.csv': 'n;v\n1.234;1.5\n' },
      ['1234.00|1.5', '1234.50|1.5'],
    ],
    'after a change of locale': [{ '1/a.csv': 'n;m\n1,5;2,5\n', '2/a.csv': 'n;m\n1.234;2.5\n' }, /decimalSeparator/],
  }))

test("a column's earlier dates do not decide once its neighbour has changed their order", () => {
  const first = { '1/a.csv': 'ordered,shipped\n13/01/2026,14/01/2026\n' }
  return checkCases({
    unchanged: [
      { ...first, '2/a.csv': 'ordered,shipped\n13/02/2026,02/03/2026\n' },
      ['2026-01-13|2026-01-14', '2026-02-13|2026-03-02'],
    ],
    changed: [{ ...first, '2/a.csv': 'ordered,shipped\n02/13/2026,03/02/2026\n' }, /dateOrder/],
  })
})

test("the rows under another header do not load into the first one's columns", () => {
  const rows = (count) => '7,10,0\n'.repeat(count)
  const joined = (count) => `id,debit,credit\n${rows(count)}id,credit,debit\n${rows(count)}`
  return checkCases({
    'columns in another order': [{ '1/a.csv': 'id,debit,credit\n1,2,3\n', '2/a.csv': joined(3) }, /another header/],
    'far from both ends': [joined(1000), /another header/],
    'a second table': ['id,name,amount\n1,Ann,12.5\n2,Bob,7.2\n\nsku,city,stock\n71,Oslo,4\n', /another header/],
    'said to be a row': ['name,n\nAnn,1\n\nBob,many\nCy,4\n', ['Ann|1', 'Bob|many', 'Cy|4'], { lastRow: 'data' }],
    'the same header': ['id,n\n1,2\n\nid,n\n3,4\n', ['1|2', '3|4']],
    'values that are names': ['home,away,winner\nOslo,Rome,home\n', ['Oslo|Rome|home'], { header: true }],
    'a row of words': ['name,n\nAnn,1\nBob,3\n\nCy,n/a\nDi,9\n', ['Ann|1', 'Bob|3', 'Cy|null', 'Di|9']],
  })
})

test('two texts are never one key', () =>
  checkCases({
    decimals: ['id\n1.1\n1.10\n', ['1.1', '1.10'], keyed],
    json: [{ '1/a.jsonl': '{"id":1.1}\n{"id":1.10}\n' }, ['1.1', '1.10'], keyed],
    later: [{ '1/a.csv': 'id\n1\n2\n', '2/a.csv': 'id\n1.0\n2\n3\n' }, ['1', '1.0', '2', '3'], keyed],
    spelled: ['id,n\n1000,1\n"1,000",2\n-0,3\n0,4\n', ['-0|3', '0|4', '1,000|2', '1000|1'], keyed],
    set: ['id\n1.1\n1.10\n', ['1.10'], { ...keyed, columns: { id: 'decimal(9,2)' } }],
  }))

test('a period of other values widens its column to text', () =>
  checkCases({
    numbers: [{ '1/a.csv': 'code\n12\n', '2/a.csv': 'code\nA7\nB8\n3\n' }, ['12', '3', 'A7', 'B8']],
    dates: [{ '1/a.csv': 'day\n2026-01-31\n', '2/a.csv': 'day\n5\n' }, ['2026-01-31', '5']],
    'numbers too long for a decimal': [
      { '1/a.csv': 'n\n1.5\n', '2/a.csv': `n\n0.${'1'.repeat(30)}\n` },
      [`0.${'1'.repeat(30)}`, '1.5'],
    ],
    'numbers too long for a double': [
      { '1/a.csv': 'n\n1.5e-30\n', '2/a.csv': 'n\n12345678901234567.89\n' },
      ['1.5e-30', '12345678901234567.89'],
    ],
    'only words for none': [{ '1/a.csv': 'id,n\n1,12\n', '2/a.csv': 'id,n\n2,n/a\n' }, ['1|12', '2|null']],
  }))

test('a JSON wrapper, a manifest or an error is never a row', () => {
  const json = (text) => ({ '1/a.json': text })
  return checkCases({
    'beside a status': [json('{"status":"ok","total_count":2,"items":[{"id":1},{"id":2}]}'), ['1', '2']],
    'beside other values': [json('{"id":3,"items":[{"id":1}]}'), /records/],
    'one row': [json('{"id":3,"items":[{"id":1}]}'), ['3|[{"id":1}]'], { records: '.' }],
    deeper: [json('{"result":{"items":[{"id":1}]},"took":3}'), /records/],
    'on one line': [{ '1/a.jsonl': '{"data":[{"id":1},{"id":2}]}\n' }, ['1', '2']],
    'with no list': [json('{"data":null}'), /records/],
    'by id': [json('{"a":{"n":1},"b":{"n":2}}'), /records/],
    'an error': [json('{"status":"error","message":"later"}'), /error message/],
    'an error beside rows': [json('{"data":[{"id":1}],"errors":[{"code":7}]}'), /reports a failure/],
    'a manifest': [{ '1/a.csv': 'id,name\n1,a\n', '1/about.json': '{"name":"a.csv","rows":1,"v":2}' }, /ignore/],
    ignored: [{ '1/a.csv': 'id\n1\n', '1/about.json': '{"rows":1}' }, ['1'], { ignore: ['about.*'] }],
    'a first apology': ['Export not ready, try again later\n', /error message/],
    'like names': ['busy,retry\n', /error message/],
    'like names that are vouched for': ['busy,retry\n', /error message/, { header: true }],
    'like a row': ['code,description\n503,Service Unavailable\n', /may be a message/],
    'like a row, where the table has figures': [
      { '1/a.csv': 'id,v\n1,a\n', '2/a.csv': 'id,v\nFehler,später\n' },
      /may be a message/,
    ],
    'like several rows': [
      { '1/a.csv': 'id,v\n1,a\n', '2/a.csv': 'id,v\nFehler,Der Export ist nicht fertig\nHinweis,morgen\n' },
      /may be a message/,
    ],
    "with one of the table's names": [
      { '1/a.csv': 'id,status,n\n1,a,2\n', '2/a.csv': 'status,info\nFehler,Kontingent\n' },
      /error message/,
    ],
    'the same, with no row': [{ '1/a.csv': 'id,status\n1,a\n', '2/a.csv': 'status,busy\n' }, /error message/],
    'like a record': [json('[{"id":null,"name":"No data available"}]'), /may be a message/],
    'said to be a row': ['id,note\n1,Sorry for that\n', ['1|Sorry for that'], { firstRow: 'data' }],
    'a state that sounds sorry': ['id,state\n1,unavailable\n', ['1|unavailable']],
    'in one word': ['Oops\n', /error message/],
    'in another language': ['Désolé, réessayez\n', /error message/],
    'under the header': ['id,n\nNo data available,\n', /may be a message/],
    'beside an empty list': [json('{"data":[],"message":"Bitte später"}'), /reports a failure/],
    'as the only member': [json('{"Note":"Bitte versuchen Sie es morgen."}'), /records/],
    'a header alone': [{ '1/a.csv': 'Order ID,Name\n', '2/a.csv': 'Order ID,Name\n1,a\n' }, ['1|a']],
    'names that sound sorry': ['Maintenance cost,Time Out\n5,17:00\n', ['5|17:00']],
    "in some of the table's columns": [
      { '1/a.jsonl': '{"id":1,"status":"a"}\n', '2/a.json': '{"status":"pending"}' },
      /error message/,
    ],
    "in all of the table's columns": [
      { '1/a.csv': 'status,message\na,b\nc,d\n', '2/a.csv': 'status,message\ne,f\n' },
      ['a|b', 'c|d', 'e|f'],
    ],
    'a column named error': ['id,error\n1,none\n', ['1|none']],
  })
})

test('an apology removes no row, in any format', async () => {
  const feed = feedIn()
  const answers = {
    csv: ['id,status\n1,a\n', 'Sorry.\nWe are away.\nBack soon.\n', 'id,status\nError: timeout\n', '\n\n', '<html>'],
    jsonl: ['{"id":2,"status":"a"}\n', 'Not today\n', '{"status":"error","message":"x"}\n', '{}\n'],
    json: ['[{"id":3,"status":"a"}]', '{"data":[],"message":"Not ready yet"}', '{"success":false,"data":[]}', 'null'],
  }
  for (const [format, [good]] of Object.entries(answers)) await feed.load({ [`t/${format}/a.${format}`]: good })
  for (const [format, [good, ...bad]] of Object.entries(answers)) {
    for (const text of bad) {
      feed.put({ [`t/${format}/a.${format}`]: text }, { ageMs: 7_200_000 })
      assert.match((await feed.attempt()).error?.message ?? text, /Cannot load/)
    }
    await feed.load({ [`t/${format}/a.${format}`]: good })
  }
  assert.deepEqual(await feed.rows('id'), ['1', '2', '3'])
})

test('ISO times in JSON strings are times, and other strings stay text', async () => {
  const feed = feedIn()
  await feed.load({
    't/1/a.jsonl': '{"at":"2026-01-31T10:00:00+0100","day":"2026-01-31","odd":"31.01.2026","n":"5"}\n',
  })
  assert.deepEqual(await feed.types(), { at: 'TIMESTAMP', day: 'DATE', odd: 'VARCHAR', n: 'VARCHAR' })
  assert.deepEqual(await feed.rows('"at"'), ['2026-01-31 09:00:00'])
})

test('the newest period wins, however its date is written and wherever it stands', () => {
  const periods = (older, newer, file = '/a.csv') => ({
    [older + file]: 'id,v\n1,old\n',
    [newer + file]: 'id,v\n1,new\n',
  })
  const newest = (...names) => [periods(...names), ['1|new'], keyed]
  return checkCases({
    'day first': newest('31-01-2026', '13-02-2026'),
    'month first': newest('12.31.2025', '01.13.2026'),
    'month names': newest('Jan 2026', 'Feb 2026'),
    quarters: newest('Q4-2025', 'Q1-2026'),
    'eight digits': newest('31012026', '13022026'),
    folders: newest('2026/9/30', '2026/10/03'),
    flat: newest('p_31-01-2026', 'p_13-02-2026', '.csv'),
    'files of a period': newest('1/31-01-2026', '1/13-02-2026', '.csv'),
    'after a weekday': newest('Monday 2026-01-05', 'Friday 2026-01-09'),
    'after a label': newest('1/full_2026-01-05', '1/delta_2026-01-09', '.csv'),
    'a suffix': newest('p_20260301', 'p_20260301_v2', '.csv'),
    'a second download': newest('1/p', '1/p (1)', '.csv'),
    'a time and none': newest('p_20260105060000', 'p_20260106', '.csv'),
    'twelve hours': newest('2026-01-05 9.30 AM', '2026-01-05 1.30 PM'),
    'past noon': newest('2026-01-05 12.30 PM', '2026-01-05 1.30 PM'),
    'German months': newest('p_Okt_2025', 'p_Dez_2025', '.csv'),
    'French months': newest('28 juillet 2026', '3 ao\u00fbt 2026'),
    'a word that is also a month': newest('out_2025_12', 'out_2026_01', '.csv'),
    'fiscal quarters': newest('Q4 FY25', 'Q1 FY26'),
    'the same, with no year': newest('out_9', 'out_10'),
    'numbers that pass for years': newest('batch 1899', 'batch 1900'),
    either: [periods('02-01-2026', '01-02-2026'), /dateOrder/, keyed],
    settled: [periods('02-01-2026', '01-02-2026'), ['1|new'], { ...keyed, dateOrder: 'dmy' }],
  })
})

test('a correction takes back a type that only its mistake chose', async () => {
  const feed = feedIn({ u: keyed })
  for (const table of ['t', 'u']) {
    const put = (period, rows) => feed.load({ [`${table}/${period}/a.csv`]: `id;n;price\n${rows}` })
    await put(1, '1;5;oops\n')
    await put(2, '2;6;1.234,50\n')
    await put(3, '3;seven;2,00\n')
    await put(1, '1;5;0,50\n')
    assert.deepEqual(await feed.types(table), { id: 'BIGINT', n: 'VARCHAR', price: 'DECIMAL(18,2)' })
    await put(3, '3;7;2,00\n')
    assert.equal((await feed.types(table)).n, 'BIGINT')
    assert.deepEqual(await feed.rows('id, n, price, _period', table), ['1|5|0.50|1', '2|6|1234.50|2', '3|7|2.00|3'])
  }
})

test('a type is taken back in a lakehouse, and from any type to any other', async () => {
  const feed = feedIn({}, { destination: { type: 'lakehouse', path: 'data' } })
  await feed.load({ 't/1/a.csv': 'day,n\n2026,2026-01-31\n' })
  await feed.load({ 't/1/a.csv': 'day,n\n2026-10-03,5\n' })
  const services = servicesIn(feed.folder, feed.settings)
  const table = (await services.destination()).table(tableSettings(services.connector, 't'))
  const [day, n] = (await table.inspect()).columns
  const file = join(feed.folder, 'rows.parquet')
  await table.exportRows([day, n], file)
  assert.deepEqual([day.type.kind, n.type.kind], ['date', 'bigint'])
  assert.deepEqual(await withSession((session) => session.query(`FROM '${file}'`)), [{ day: '2026-10-03', n: '5' }])
})

test('a type is taken back after a crash, and left alone when kept files are gone', async () => {
  const feed = feedIn({}, { name: 'shop' })
  await feed.load({ 't/1/a.csv': 'n\nx\n', 't/2/a.csv': 'n\n2\n', 'u/1/a.csv': 'n\nx\n', 'u/2/a.csv': 'n\n2\n' })
  feed.put({ 't/1/a.csv': 'n\n1\n' })
  const crash = new AbortController()
  const services = servicesIn(feed.folder, feed.settings, { signal: crash.signal })
  services.context.events.on('loaded', () => crash.abort())
  await run(services, { once: true })
  assert.deepEqual([await feed.types(), await feed.rows('n')], [{ n: 'VARCHAR' }, ['1', '2']])
  rmSync(join(feed.folder, 'data/Files/shop/u/2'), { recursive: true })
  await feed.load({ 'u/1/a.csv': 'n\n1\n' })
  assert.deepEqual([await feed.types(), await feed.types('u')], [{ n: 'BIGINT' }, { n: 'VARCHAR' }])
  assert.deepEqual(await feed.rows('n', 'u'), ['1', '2'])
})
