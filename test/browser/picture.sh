#!/usr/bin/env bash
# Remakes docs/images/dashboard.png: the dashboard of a real cluster, during a failover.
set -euo pipefail
cd "$(dirname "$0")/../.."
pictures=$(mktemp -d)
trap 'rm -rf "$pictures"' EXIT
go test -trimpath -tags browser -count 1 ./test/browser -run TestPictureOfAFailover -pictures "$pictures"
cp "$pictures/failover-light.png" docs/images/dashboard.png
