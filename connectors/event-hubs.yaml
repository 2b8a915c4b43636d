# yaml-language-server: $schema=./connector.schema.json
# Event Hubs' Kafka endpoint into a Fabric Warehouse, with one managed identity and no secret.
name: shop # also the consumer group

source:
  type: kafka
  brokers: ['my-namespace.servicebus.windows.net:9093']
  sasl:
    mechanism: oauthbearer # the identity below needs the Azure Event Hubs Data Receiver role
    # With a connection string instead:
    # mechanism: plain
    # username: $ConnectionString
    # password: { env: EVENT_HUBS_CONNECTION_STRING }
  topics: [shop.public.orders] # event hubs
  sessionTimeout: 30s

destination:
  type: warehouse
  workspace: Analytics
  warehouse: Sales
  lakehouse: Staging

identity:
  type: managed
  # clientId: 00000000-0000-0000-0000-000000000000 # for a user-assigned identity

tables:
  shop.public.orders:
    columns: # only for JSON with no schema, which cannot say what its numbers and base64 mean
      amount: 'decimal-base64(18,2)'
      ship_date: date
      updated_at: timestamp-micros
