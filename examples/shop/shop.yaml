# shop.yaml
name: shop
source: { type: file, path: changes.jsonl, format: kcat } # a recording of two topics
destination: { type: warehouse, path: ./data } # a folder, in place of Fabric
externalSources: # what `read` may query
  shop: { type: warehouse, path: ./data }
