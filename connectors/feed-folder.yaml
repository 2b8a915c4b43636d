# yaml-language-server: $schema=./connector.schema.json
# Files that a vendor drops in ../inbox/<table>/<period>/, into a folder. It needs no Fabric account.
#   onelake-sync run connectors/feed-folder.yaml --once
name: vendor-files

source:
  type: feed
  path: ../inbox # or workspace, lakehouse and folder, for a lakehouse's Files

destination:
  type: warehouse
  path: ../onelake-sync-data

tables: # optional: every folder loads, and is appended to unless it has a key
  prices:
    key: [sku] # the newest period's row of each sku
    dateOrder: dmy
    columns: { sku: text, price: 'decimal(18,4)' }
