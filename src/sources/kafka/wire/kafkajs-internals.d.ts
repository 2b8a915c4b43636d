// These files have no types of their own. `kafkajs.ts` gives them some.
declare module 'kafkajs/src/*' {
  const exported: unknown
  export default exported
}
