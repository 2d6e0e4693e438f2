#!/usr/bin/env bash
# Builds the operator, and tags it in Docker as TRAINING_CI_IMAGE.
set -euo pipefail
# shellcheck source=scripts/gha/runner.sh
. "$(dirname "$0")/runner.sh"

runner build --image "controller=${TRAINING_CI_IMAGE:?name the image to build}"
