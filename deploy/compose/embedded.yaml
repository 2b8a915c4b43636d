name: shop
source:
  type: kafka
  brokers: [kafka:19092]
  topics: [shop.public.customers, shop.public.orders]
destination: { type: warehouse, path: /data }
batch: { every: 5s }
metrics: { host: 0.0.0.0, port: 9464 }
