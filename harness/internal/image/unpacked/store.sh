# shellcheck shell=bash
# What nodes and sessions know about the store. Its layout:
#   lock                    shared by whoever adds or links layers, exclusive for removing them
#   layers/CHAIN/fs         a layer, unpacked on top of those below it
#   layers/CHAIN/size       its bytes; the time is when it, or a layer above it, was unpacked
#   layers/CHAIN/boot-ID    the boot in which it was unpacked; the time is when
#   layers/CHAIN/synced     there once its files are known to be on the disk
#   locks/                  held while a layer is being unpacked
#   sessions/               a folder for each session
set -eo pipefail
store=/kind/layers
export snapshots=io.containerd.snapshotter.v1.overlayfs/snapshots
read -r boot </proc/sys/kernel/random/boot_id
shopt -s nullglob

# A layer that was never synced may have lost its content in a power cut.
is_whole() { [[ -d $1/fs && (-e $1/synced || -e $1/boot-$boot) ]]; }

# Root in a node can mount the store for writing. Any change to a file or folder moves its ctime.
is_changed() {
  local unpacked=("$1"/boot-*)
  [[ -n $(find "$1/fs" -cnewer "${unpacked[0]}" -print -quit) ]]
}

list_layers() {
  local layer size
  for layer in "$store"/layers/*; do
    if is_whole "$layer" && read -r size 2>/dev/null <"$layer/size"; then echo "layer ${layer##*/} $size"; fi
  done
}

setting() { sed -En "s/^$1\s*=\s*[\"']([^\"']+)[\"'].*/\1/p;T;q" /etc/containerd/config.toml; }

# can_link tells if this node, or a node of this image, may link. Trimming would miss links under
# another root. Kubernetes 1.33 turns user namespaces on, and these versions of containerd leave the
# store's mount out when they map owners for one.
can_link() {
  local unmapped=' v?2\.(0\.([7-9]|[1-9][0-9])|1\.([5-9]|[1-9][0-9])|2\.)'
  [[ $(setting '\s*snapshotter') =~ ^(overlayfs)?$ && $(setting root)$(setting '\s*root_path') =~ ^(/var/lib/containerd)?$ ]] &&
    [[ -n $(anchor) || $(</kind/version) < v1.33 || ! $(containerd --version) =~ $unmapped ]]
}

# anchor prints the number of the snapshot that has the store mounted in it, if there is one. See import.sh.
anchor() {
  local lock
  for lock in /var/lib/containerd/"$snapshots"/*/trainyard-store/lock; do basename "${lock%/*/*}" && return; done
}

# containerd 2 discards layers, and accepts absent ones, only with --local; early versions have neither flag.
import_archive() {
  local flag flags=() help
  help=$(ctr images import --help)
  for flag in --local --discard-unpacked-layers; do
    if [[ $help == *" $flag "* ]]; then flags+=("$flag"); fi
  done
  # ctr allocates each message that it passes on, and these settings save it over a third of its CPU time.
  GOMAXPROCS=1 GOGC=400 ctr images import "${flags[@]}" - >/dev/null
}

# prepare KEY [PARENT] makes a snapshot, and prints the folder for its files.
prepare() {
  local pattern='("Source": "|upperdir=)(/[^"]+/fs)"'
  [[ $(ctr snapshots prepare --mounts "$@") =~ $pattern ]] && echo "${BASH_REMATCH[2]}"
}

# link_layer STORE CHAIN [PARENT] makes a snapshot whose folder is a link into the store. The link
# comes before the commit, so no snapshot ever has a layer's name and lacks its files.
link_layer() {
  local key=trainyard-link-$2-$$ folder
  folder=$(prepare "$key" ${3:+"$3"})
  rmdir "$folder"
  ln -sT "$1/layers/$2/fs" "$folder"
  if ! ctr snapshots commit "sha256:$2" "$key"; then
    ctr snapshots rm "$key"
    ctr snapshots info "sha256:$2" >/dev/null # Another load may have been first.
  fi
}
