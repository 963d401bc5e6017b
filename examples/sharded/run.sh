#!/usr/bin/env bash
# Runs two ledgers in a temporary folder and moves money between them. See README.md.
set -euo pipefail

config=$(dirname "${BASH_SOURCE[0]}")/split.toml
folder=$(mktemp -d)
secret() { od -An -N16 -tx1 /dev/urandom | tr -d ' \n'; }
EAST_TOKEN=$(secret) WEST_TOKEN=$(secret) TALLYHOLD_TOKEN=$(secret)
export EAST_TOKEN WEST_TOKEN TALLYHOLD_TOKEN
export EAST=${EAST:-127.0.0.1:7480} WEST=${WEST:-127.0.0.1:7490}

servers=()
finish() {
    kill "${servers[@]}" 2>/dev/null || true
    wait
    rm -rf "$folder"
}
trap finish EXIT

# A server prints its addresses once it takes writes.
start() {
    local name=$1 address=$2
    : >"$folder/$name.out"
    LEDGER=$name tallyhold serve --config "$config" --data "$folder/$name" \
        --listen "$address" --resp 127.0.0.1:0 >"$folder/$name.out" 2>"$folder/$name.log" &
    servers+=("$!")
    until [[ -s $folder/$name.out ]]; do
        kill -0 "$!" 2>/dev/null || { cat "$folder/$name.log" >&2 && exit 1; }
        sleep 0.1
    done
}
east() { TALLYHOLD_URL=http://$EAST tallyhold "$@"; }
west() { TALLYHOLD_URL=http://$WEST tallyhold "$@"; }
say() { printf '\n# %s\n' "$*"; }

start east "$EAST"
start west "$WEST"

say "The hash of its name gives each account a ledger."
east split owner ada di ed fees

for ledger in east west; do
    "$ledger" apply - >/dev/null <<'JSON'
{"op":"define_asset","asset":"USD","scale":2}
{"op":"define_asset","asset":"BTC","scale":8}
{"op":"open_account","account":"fees"}
JSON
done
east apply - >/dev/null <<'JSON'
{"op":"open_account","account":"ada"}
{"op":"deposit","id":"funds","account":"ada","asset":"USD","amount":"1000"}
JSON
west apply - >/dev/null <<'JSON'
{"op":"open_account","account":"di"}
{"op":"deposit","id":"funds","account":"di","asset":"BTC","amount":"1"}
JSON

say "East refuses di's account, and says where it is."
east balance di 2>&1 || true

say "West is killed. Ada pays di all the same, and ed, who has no account."
kill -9 "${servers[1]}"
wait "${servers[1]}" 2>/dev/null || true
unset 'servers[1]'
east apply - <<'JSON'
{"op":"transfer","id":"rent","from":"ada","to":"di","asset":"USD","amount":"80"}
{"op":"transfer","id":"typo","from":"ada","to":"ed","asset":"USD","amount":"5"}
JSON

say "West is back. One payment arrives, and the other returns."
start west "$WEST"
east audit --settled 60
east split payment rent
east split payment typo

say "Ada buys 0.01 BTC from di. Her side settles in the east."
east apply - <<'JSON'
{"op":"freeze","id":"buy-1","account":"ada","asset":"USD","amount":"601"}
{"op":"atomic","id":"trade-1/buy","steps":[{"op":"settle","hold":"buy-1","to":"clearing","amount":"600"},{"op":"settle","hold":"buy-1","to":"fees","amount":"1"},{"op":"deposit","channel":"clearing","account":"ada","asset":"BTC","amount":"0.01"}]}
JSON
east audit

say "Di's side settles in the west."
west apply - <<'JSON'
{"op":"freeze","id":"sell-1","account":"di","asset":"BTC","amount":"0.01"}
{"op":"atomic","id":"trade-1/sell","steps":[{"op":"settle","hold":"sell-1","to":"clearing","amount":"0.01"},{"op":"deposit","channel":"clearing","account":"di","asset":"USD","amount":"600"}]}
JSON
west audit --settled 60

say "What each has now."
east balance ada
west balance di
