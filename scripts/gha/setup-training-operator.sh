#!/usr/bin/env bash
# Deploys TRAINING_CI_IMAGE, and the scheduler GANG_SCHEDULER_NAME, into KIND_CLUSTER. If there is no
# such cluster, it makes one of KUBERNETES_VERSION.
set -euo pipefail
# shellcheck source=scripts/gha/runner.sh
. "$(dirname "$0")/runner.sh"

export E2E_KUBERNETES=${KUBERNETES_VERSION:-${E2E_KUBERNETES:-}}
export E2E_GANG_SCHEDULER=${GANG_SCHEDULER_NAME:-${E2E_GANG_SCHEDULER:-}}
# This suite needs the operator, and no framework image.
runner up managedby --cluster "${KIND_CLUSTER:?name the cluster}" --image "controller=${TRAINING_CI_IMAGE:?name the image to deploy}"
