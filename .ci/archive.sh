#!/usr/bin/env bash
# Packs a release archive, and uses it as someone who has no checkout would.
# Its argument is a folder that holds built `xtask` and `tallyhold` programs.
set -euo pipefail

checks=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
"$1/xtask" dist --binary "$1/tallyhold" --out "$scratch"

cd "$scratch"
sha256sum --check SHA256SUMS
tar --extract --strip-components=1 --file tallyhold-*.tar.gz
ls LICENSE README.md docs/guides/production.md deploy/tallyhold.service completions/_tallyhold
grep --quiet '^==== tokio ' THIRD-PARTY-LICENSES
grep --quiet '^==== openssl-src ' THIRD-PARTY-LICENSES
bash -c 'source completions/tallyhold.bash && complete -p tallyhold'

"$checks/demo.sh" "$scratch/tallyhold"
