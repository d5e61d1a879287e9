#!/usr/bin/env bash
# with-cluster.sh COMMAND...: runs a command with $KUBECONFIG naming a scratch cluster.
set -euo pipefail
skiff=$(dirname "$0")/../bin/skiff
SKIFF_HOME=$(mktemp -d)
export SKIFF_HOME KUBECONFIG=$SKIFF_HOME/kubeconfig
trap '"$skiff" delete >/dev/null; rm -rf "$SKIFF_HOME"' EXIT
"$skiff" up >/dev/null
"$@"
