import type { KafkaSourceSettings } from '../config/kafka.js'
import type { Check } from '../core/checks.js'
import type { RecordLog, Source } from '../core/source.js'
import type { Access } from './access.js'

export async function openKafkaSource(_access: Access, _settings: KafkaSourceSettings): Promise<Source> {
  throw new Error('not built')
}

export async function openKafkaLog(_access: Access, _settings: KafkaSourceSettings): Promise<RecordLog> {
  throw new Error('not built')
}

export async function kafkaChecks(_access: Access, _settings: KafkaSourceSettings): Promise<Check[]> {
  return []
}
