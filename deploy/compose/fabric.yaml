name: shop-fabric
source:
  type: kafka
  brokers: [kafka:19092]
  topics: [shop.public.customers, shop.public.orders]
destination:
  type: warehouse
  workspace: ${FABRIC_WORKSPACE}
  warehouse: ${FABRIC_WAREHOUSE}
  lakehouse: ${FABRIC_LAKEHOUSE}
metrics: { host: 0.0.0.0, port: 9464 }
