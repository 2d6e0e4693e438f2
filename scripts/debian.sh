# shellcheck shell=bash
# Functions for scripts that install Debian packages. Source it.

is_debian_root() {
  [ "$(id -u)" = 0 ] && grep -qsx 'ID=debian' /etc/os-release
}

# apt takes seconds to answer, so its lists are searched first.
knows_debian_mirror() {
  [ -n "${E2E_DEBIAN_MIRROR:-}" ] || grep -qsx 'Label: Debian' /var/lib/apt/lists/*Release ||
    [ -n "$(apt-get indextargets 'Label: Debian')" ]
}

# apt-get update fails if any source does. The install that follows reports what is really missing.
apt_update() {
  apt-get update -qq >/dev/null 2>&1 || true
}

# apt_install PACKAGE... installs those that are missing.
apt_install() {
  local package missing=()
  for package in "$@"; do
    dpkg-query -W -f '${Status}' "${package%/*}" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  echo "Installing ${missing[*]}" >&2
  apt_update
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# apt_install_from_debian_13 PACKAGE... takes them from Debian 13 on an older release, through a
# source whose low priority keeps every other package as it is.
apt_install_from_debian_13() {
  if [ "$(sed -n 's/^VERSION_ID="\(.*\)"/\1/p' /etc/os-release)" != 12 ]; then
    apt_install "$@"
    return
  fi
  local mirror
  # shellcheck disable=SC2016 # apt expands the field
  mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' 'Release: bookworm' | sed -n 1p)
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" \
    >/etc/apt/sources.list.d/trainyard-trixie.list
  printf 'Package: *\nPin: release n=trixie\nPin-Priority: 50\n' >/etc/apt/preferences.d/trainyard-trixie
  apt_install "${@/%//trixie}"
}
