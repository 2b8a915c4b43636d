# yaml-language-server: $schema=./connector.schema.json
# Reads a lakehouse back, and delivers what changed to a table, a Kafka topic and Cognite Data Fusion.
# See docs/reading-back.md.
name: plant-sync

# Holds the is_new marks, and the tables that syncs fill.
destination:
  type: warehouse
  workspace: Analytics
  warehouse: Sales
  lakehouse: Staging

externalSources:
  plant: { type: lakehouse, workspace: Operations, lakehouse: Plant }

syncs:
  # Totals are worked out again, in full, for each piece of equipment that has a new reading.
  daily_runtime:
    schedule: 0 6 * * *
    timezone: Europe/Oslo
    query: |
      SELECT equipment_id, day, sum(hours) AS hours
      FROM ext_onelake('plant', 'runtime', 'operations')
      WHERE equipment_id IN (
        SELECT equipment_id FROM ext_onelake('plant', 'runtime', 'operations') r
        WHERE is_new('runtime_cursor', r.lastUpdatedTime)
      )
      GROUP BY ALL
    destination: { type: table, name: reports.daily_runtime, key: [equipment_id, day] }

  # A row is sent again when either side of the join changes.
  equipment_events:
    schedule: 1m
    query: |
      SELECT e.equipment_id, e.equipment_name, s.site_name
      FROM ext_onelake('plant', 'equipment', 'operations') e
      JOIN ext_onelake('plant', 'sites', 'operations') s USING (site_id)
      WHERE is_new('equipment_cursor', e.lastUpdatedTime) OR is_new('site_cursor', s.lastUpdatedTime)
    destination: { type: kafka, brokers: [localhost:9092], topic: plant.equipment, key: equipment_id }

  equipment_nodes:
    schedule: 5m
    query: |
      SELECT equipment_id AS externalId, equipment_name AS name
      FROM ext_onelake('plant', 'equipment', 'operations') a
      WHERE is_new('equipment_cursor', a.lastUpdatedTime)
    destination:
      type: cognite
      url: https://westeurope-1.cognitedata.com
      project: plant
      auth:
        tokenUrl: https://login.microsoftonline.com/your-tenant-id/oauth2/v2.0/token
        clientId: your-client-id
        clientSecret: { env: COGNITE_CLIENT_SECRET }
      instanceSpace: plant_assets
      view: { space: cdf_cdm, externalId: CogniteEquipment, version: v1 }
      ignoreNullFields: true
