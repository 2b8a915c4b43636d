# yaml-language-server: $schema=./connector.schema.json
# A topic kept as a current Delta table, and a notebook that runs after each load.
# Import after-load.ipynb into the workspace as "After load".
name: shop-lakehouse

source:
  type: kafka
  brokers: ['${KAFKA_BROKERS:-localhost:9092}']
  topics: [shop.public.orders]

destination:
  type: lakehouse
  workspace: Analytics
  lakehouse: Bronze
  notebook: { name: After load, timeout: 30m } # leave it out, and loads use no Fabric compute

batch:
  every: 15m # each load starts a notebook session
