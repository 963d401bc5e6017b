#!/usr/bin/env bash
# Starts the demo of an installed `tallyhold`, whose absolute path is the argument, from an empty
# folder. Then it reads a balance, and fetches the console's page and every file that it names.
set -euo pipefail

scratch=$(mktemp -d)
cd "$scratch"
coproc demo { exec "$1" demo --json --listen 127.0.0.1:0 --resp 127.0.0.1:0; }
pid=$!
trap 'kill "$pid" && wait "$pid"; rm -rf "$scratch"' EXIT
read -r ready <&"${demo[0]}"
url=$(jq -r .url <<<"$ready")
TALLYHOLD_URL=$url TALLYHOLD_TOKEN=$(jq -r .token <<<"$ready") "$1" balance ada

fetch() { curl --fail --silent --show-error --noproxy '*' "$url/$1"; }
files=$(fetch '' | grep --only-matching 'console/[^"]*')
grep --quiet '/main\.js$' <<<"$files"
for file in $files; do
    fetch "$file" >fetched
    test -s fetched
done
echo "The console has its $(wc -l <<<"$files") files."
