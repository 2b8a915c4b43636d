# yaml-language-server: $schema=./connector.schema.json
# Kafka on this machine into a folder. It needs no Fabric account, and loads as it would there.
#   onelake-sync run connectors/local.yaml
name: shop-local # also the consumer group

source:
  type: kafka
  brokers: ['${KAFKA_BROKERS:-localhost:9092}']
  topicPattern: 'shop\.public\..+' # shop.public.orders loads into dbo.orders

destination:
  type: warehouse
  path: ../onelake-sync-data # relative to this file; the tables are in its warehouse.duckdb

metrics:
  port: 9464
