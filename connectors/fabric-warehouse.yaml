# yaml-language-server: $schema=./connector.schema.json
# Debezium topics into a Fabric Warehouse, as a service principal. docs/guides/first-load.md sets up the tenant.
#   onelake-sync check connectors/fabric-warehouse.yaml
name: shop # also the consumer group

source:
  type: kafka
  brokers: ['${KAFKA_BROKERS:-localhost:9092}']
  topics: [shop.public.orders, shop.public.customers]
  # schemaRegistry: { url: http://localhost:8081 } # for Avro

destination:
  type: warehouse
  workspace: Analytics # names or GUIDs
  warehouse: Sales
  lakehouse: Staging # holds each batch's Parquet file while it loads
  # lakehouseWorkspace: Landing # if the lakehouse is in another workspace
  # archive: true # keep the Parquet files

identity:
  type: service-principal
  tenantId: ${AZURE_TENANT_ID}
  clientId: ${AZURE_CLIENT_ID}
  clientSecret: { env: AZURE_CLIENT_SECRET } # or { file: PATH }, or { keyVault: SECRET_URL }

batch:
  every: 5m # Fabric meters each minute that the warehouse is awake, so this sets the cost
  concurrentLoads: 4

tables: # optional: by default a topic keeps dbo.<its last part> equal to the source table
  shop.public.customers:
    mode: history # every version of each row
    exclude: [password_hash]
    every: 1h

metrics:
  port: 9464
