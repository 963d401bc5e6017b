//! Kafka topics into and out of a Tallyhold ledger.
