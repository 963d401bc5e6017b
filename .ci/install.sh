#!/usr/bin/env bash
# Installs the last commit with `cargo install --git`, removes every copy of its source that the
# build saw, and uses the program. Its argument is a target folder with a debug build of the tests,
# whose libraries it shares.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

checks=$PWD/.ci target=$(realpath "$1") cargo_home=${CARGO_HOME:-$HOME/.cargo}
scratch=$(mktemp -d)
# Cargo names its copies after the last part of the address.
name=tallyhold-${scratch##*.}
forget_source() { rm -rf "${scratch:?}/$name" "$cargo_home"/git/{db,checkouts}/"$name"-*; }
trap 'forget_source; rm -rf "$scratch"' EXIT

git init --quiet --bare --initial-branch=main "$scratch/$name"
git -C "$scratch/$name" fetch --quiet --update-shallow "$PWD" HEAD:main
cd "$scratch"
CXX=cc cargo install --locked --git "file://$scratch/$name" tallyhold \
    --debug --features like-tests --target-dir "$target" --root "$scratch"
# This fails if cargo keeps its copy elsewhere, where it would stay.
ls -d "$cargo_home"/git/checkouts/"$name"-*
forget_source
"$checks/demo.sh" "$scratch/bin/tallyhold"
