#!/usr/bin/env bash
# Makes sure that there is a browser to test report.html in. As root on Debian it installs Chromium;
# anywhere else it says what to install and exits 3.
set -euo pipefail
# shellcheck source=scripts/debian.sh
. "$(dirname "$0")/debian.sh"

for browser in chromium chromium-browser google-chrome; do
  command -v "$browser" >/dev/null && exit 0
done

if ! is_debian_root; then
  echo "The tests open report.html in a browser. Install Chromium or Chrome, and put it on PATH as chromium, chromium-browser or google-chrome." >&2
  exit 3
fi
apt_install chromium
