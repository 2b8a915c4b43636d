import { execFile } from 'node:child_process'
import { setTimeout as sleep } from 'node:timers/promises'
import { promisify } from 'node:util'
import { eventually } from '../cli.js'
import { ByteQuota } from './byte-quota.js'

/** How long a fault, or the recovery from it, may take. */
export const PATIENCE_MS = Number(process.env.FAULT_PATIENCE_MINUTES ?? 4) * 60_000
/** kafkajs may pick a frozen broker, and would wait for it for minutes. */
const ANSWER_MS = 3000

/**
 * Faults for a cluster of three brokers, numbered 0 to 2 in the order of `kafka.brokers`. A real one is driven by the
 * program at KAFKA_FAULT_COMMAND, which takes `kill`, `start`, `freeze`, `thaw`, `cut` (from the controllers) or `mend`
 * and a broker's number, or `quota` and every consumer's bytes a second, with 0 for no limit.
 */
export class BrokerControl {
  #kafka
  #healthy = new Set([0, 1, 2])

  constructor(kafka) {
    this.#kafka = kafka
  }

  async partitionsOf(topic) {
    return (await this.#kafka.admin.fetchTopicMetadata({ topics: [topic] })).topics[0].partitions
  }

  /** `how` is `kill`, `freeze` or `cut`. Resolves when the others have taken over. */
  async strike(how, nodeId, topics = []) {
    await this.#command(how, nodeId)
    this.#healthy.delete(nodeId)
    await this.#until(topics, ({ leader, isr }) => this.#healthy.has(leader) && !isr.includes(nodeId))
  }

  /** Resolves when it has caught up. */
  async restore(how, nodeId, topics = []) {
    await this.#command({ kill: 'start', freeze: 'thaw', cut: 'mend' }[how], nodeId)
    this.#healthy.add(nodeId)
    await this.#until(topics, ({ leader, isr }) => leader >= 0 && (this.#kafka.standIn || isr.includes(nodeId)))
  }

  quota(bytesASecond) {
    return this.#command('quota', bytesASecond)
  }

  /** For a topic of one partition on brokers 0 and 1. What `write` adds is acknowledged, and then lost. */
  async electUncleanly(topic, write, others) {
    const log = this.#kafka.standIn?.topics.get(topic)[0]
    if (log) {
      const { end } = log
      await write()
      return log.electUncleanly((log.leader + 1) % 3, end)
    }
    await this.strike('kill', 1, [topic, ...others])
    await write()
    await this.strike('kill', 0, others)
    await this.restore('kill', 1, [topic, ...others])
    await this.restore('kill', 0, [topic, ...others])
  }

  /** The tests' own client believes any broker, so it is given the healthy ones only. */
  async #until(topics, isSettled) {
    const healthy = [...this.#healthy].map((nodeId) => this.#kafka.brokers[nodeId])
    const haveSettled = async () => {
      for (const address of healthy) {
        await this.#kafka.reconnect(address)
        const described = this.#kafka.admin.fetchTopicMetadata({ topics })
        const answer = await Promise.race([described, sleep(ANSWER_MS, undefined, { ref: false })])
        if (!answer?.topics.every(({ partitions }) => partitions.every(isSettled))) return false
      }
      return true
    }
    await eventually('the brokers to settle', () => haveSettled().catch(() => false), PATIENCE_MS)
  }

  async #command(verb, argument) {
    const { standIn } = this.#kafka
    if (!standIn) return promisify(execFile)(process.env.KAFKA_FAULT_COMMAND, [verb, String(argument)])
    if (verb === 'kill') await standIn.stop(argument)
    if (verb === 'start') await standIn.resume()
    if (verb === 'freeze') standIn.frozen.add(argument)
    if (verb === 'freeze' || verb === 'cut') standIn.cutOff(argument)
    if (verb === 'thaw' || verb === 'mend') standIn.mend(argument)
    if (verb === 'quota') standIn.quota = argument ? new ByteQuota(argument, 1000) : undefined
  }
}
