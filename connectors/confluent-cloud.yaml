# yaml-language-server: $schema=./connector.schema.json
# Avro topics on Confluent Cloud into a Fabric Warehouse, from a pod with a Microsoft Entra workload identity.
name: shop # also the consumer group, which the API key must be allowed to read

source:
  type: kafka
  brokers: ['pkc-xxxxx.westeurope.azure.confluent.cloud:9092']
  sasl: # turns TLS on
    mechanism: plain
    username: ${CONFLUENT_API_KEY}
    password: { keyVault: 'https://my-vault.vault.azure.net/secrets/confluent-api-secret' }
  topicPattern: 'shop\..+\..+'
  schemaRegistry: # has an API key of its own
    url: https://psrc-xxxxx.westeurope.azure.confluent.cloud
    username: ${SCHEMA_REGISTRY_API_KEY}
    password: { keyVault: 'https://my-vault.vault.azure.net/secrets/schema-registry-api-secret' }

destination:
  type: warehouse
  workspace: Analytics
  warehouse: Sales
  lakehouse: Staging

identity:
  type: workload # reads the variables that Kubernetes sets; also signs in to Key Vault

tableDefaults:
  name: '{schema}.{table}' # shop.billing.invoices loads into billing.invoices
