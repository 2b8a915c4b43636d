# yaml-language-server: $schema=./connector.schema.json
# Every change from Kafka appended to a Delta table, and a notebook that keeps a current table from it.
# Import merge-changes.ipynb into the workspace as "Merge changes", and fill in its settings.
name: shop-lakehouse

source:
  type: kafka
  brokers: ['${KAFKA_BROKERS:-localhost:9092}']
  topics: [shop.public.orders]

destination:
  type: lakehouse
  workspace: Analytics
  lakehouse: Bronze
  notebook: { name: Merge changes, timeout: 30m }

tableDefaults:
  mode: append

batch:
  every: 15m # each load starts a notebook session
