#!/usr/bin/env bash
# Installs what the Java and Node examples need, and lints them. The end-to-end tests run them.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../examples/clients"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Debian has no Jedis, so PayRedis.java is only checked for style.
javac -Xlint:all -Werror -cp /usr/share/java/gson.jar -d "$scratch" java/PayHttp.java
# As shipped, Google's rules only warn.
sed '/"severity"/s/"warning"/"error"/' /usr/share/checkstyle/google_checks.xml >"$scratch/style.xml"
checkstyle -c "$scratch/style.xml" java/*.java

npm ci --prefix node --no-audit --no-fund
# The project has one set of JavaScript tools and rules, which the console keeps.
console=$(realpath ../../crates/console)
"$console/node_modules/.bin/biome" ci --error-on-warnings --config-path "$console" node/*.js
"$console/node_modules/.bin/tsc" --project node
