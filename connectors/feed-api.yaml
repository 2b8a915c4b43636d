# yaml-language-server: $schema=./connector.schema.json
# A vendor's daily export and paged API, into Delta tables in a Fabric lakehouse.
name: vendor-usage

source:
  type: feed
  url: https://api.vendor.example/v1
  key: { env: VENDOR_API_KEY }
  limits: { perMinute: 60, perDay: 5000 }
  schedule: '30 6 * * *' # in UTC, unless timezone is set
  onFailure: { env: ALERT_WEBHOOK_URL }
  keepIn: { workspace: Raw, lakehouse: Landing } # what arrives, byte for byte

destination:
  type: lakehouse
  workspace: Analytics
  lakehouse: Bronze

tables:
  usage:
    export:
      path: exports/usage/{period}.csv
      manifest: exports/usage/{period}/manifest.json
      since: '2026-01-01'
    mode: append
    key: [line_id] # by which dbo.usage_tags points to its row
    explode: [tags]
  events:
    pages:
      path: events?order=asc&limit=1000
      since: '2026-01-01T00:00:00Z'
