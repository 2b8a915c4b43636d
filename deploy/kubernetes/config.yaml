# Apply this with deployment.yaml or with cronjob.yaml. Both also need the identity:
#   kubectl create secret generic onelake-sync --from-env-file=FILE
# where FILE sets AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET.
apiVersion: v1
kind: ConfigMap
metadata:
  name: onelake-sync
data:
  connector.yaml: |
    name: shop
    source:
      type: kafka
      brokers: [kafka:9092]
      topics: [shop.public.customers, shop.public.orders]
    destination:
      type: warehouse
      workspace: Analytics
      warehouse: Sales
      lakehouse: Staging
    metrics: { host: 0.0.0.0, port: 9464 }
