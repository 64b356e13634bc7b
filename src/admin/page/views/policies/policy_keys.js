// The keys that the forms of policies suggest.

/** @typedef {import("../../components/table_field.js").KnownKey} KnownKey */

/** @type {KnownKey[]} */
export const OPERATOR_POLICY_KEYS = [
  {key: "max-length", type: "Number", meaning: "The most ready messages"},
  {key: "max-length-bytes", type: "Number", meaning: "The most bytes in the bodies of ready messages"},
  {key: "overflow", type: "Text", meaning: "When full: drop-head, reject-publish or reject-publish-dlx"},
  {key: "message-ttl", type: "Number", meaning: "Milliseconds after which a new message expires"},
  {key: "expires", type: "Number", meaning: "Milliseconds after which an unused queue is deleted"},
  {key: "delivery-limit", type: "Number", meaning: "Redeliveries of a message, or -1 for any number. The policy then matches only quorum queues"},
];

/** @type {KnownKey[]} */
export const POLICY_KEYS = [
  ...OPERATOR_POLICY_KEYS,
  {key: "dead-letter-exchange", type: "Text", meaning: "Where rejected and expired messages go"},
  {key: "dead-letter-routing-key", type: "Text", meaning: "The key that they get"},
  {key: "dead-letter-strategy", type: "Text", meaning: "at-most-once or at-least-once. The policy then matches only quorum queues"},
  {key: "consumer-timeout", type: "Number", meaning: "Milliseconds within which a delivery must be acked"},
  {key: "delayed-retry-type", type: "Text", meaning: "Which returned messages wait before their redelivery"},
  {key: "delayed-retry-min", type: "Number", meaning: "Milliseconds before the first redelivery"},
  {key: "delayed-retry-max", type: "Number", meaning: "The longest wait, in milliseconds"},
  {key: "delayed-retry-multiplier", type: "Number", meaning: "How much longer each wait is than the last"},
  {key: "max-age", type: "Text", meaning: "How long a stream keeps messages, such as 7D. The policy then matches only streams"},
  {key: "pgque-mode", type: "Text", meaning: "Who consumes: own (AMQP clients), sql-only (SQL subscribers), or shared (AMQP clients and SQL workers)"},
  {key: "pgque-dead-interval", type: "Number", meaning: "Milliseconds after which a SQL worker's batch is taken over"},
  {key: "pgque-dead-letter", type: "Boolean", meaning: "Keep rejected and expired messages in PgQue's dead-letter table"},
  {key: "pgque-retain", type: "Text", meaning: "How long finished messages are kept, such as 1h"},
  {key: "pgque-deduplicate", type: "Text", meaning: "A time, such as 10m, within which a message_id is stored once"},
  {key: "pgque-receipts", type: "Boolean", meaning: "Give each delivery a receipt"},
  {key: "alternate-exchange", type: "Text", meaning: "Where an exchange sends what it cannot route"},
  {key: "federation-upstream", type: "Text", meaning: "Federate from the upstream of this name"},
  {key: "federation-upstream-set", type: "Text", meaning: "Federate from this set of upstreams, or from all"},
  {key: "federation-upstream-pattern", type: "Text", meaning: "Federate from the upstreams whose names match"},
];
