# shellcheck shell=bash
# For a test that takes SOURCE and BUILD. Sourcing it enters a temporary folder.
set -euo pipefail

# shellcheck disable=SC2034
source=$1 build=$2

needs() {
  for tool; do
    command -v "$tool" >/dev/null && continue
    echo "SKIPPED: there is no $tool"
    exit 77
  done
}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
