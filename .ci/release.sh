#!/usr/bin/env bash
# The checks that build the project once more each, and so are run before a release and not on every
# change. Run .ci/run first. Kafka's TLS needs libssl-dev and pkg-config.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

export CARGO_INCREMENTAL=0

.ci/install.sh "${CARGO_TARGET_DIR:-target}"
# `--workspace` keeps the features of all else, and so its builds.
OPENSSL_NO_VENDOR=1 cargo test --workspace --locked --features tallyhold/kafka-tls --test e2e \
    -- kafka::security kafka::settings
