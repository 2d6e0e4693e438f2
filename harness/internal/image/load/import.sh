# shellcheck shell=bash
# Links to layers of the store, and then imports an archive from standard input. It follows store.sh.
# Arguments: CHAIN:PARENT for each link, lower layers first.
if (($# == 0)); then
  import_archive
  exit
fi

# ctr marks each snapshot that it makes as a root, which keeps it until an image refers to it. The
# last load to end takes the marks off, those of killed loads too, so that links go with their images.
marked=/var/lib/containerd/trainyard-links
unmark() {
  local chain key
  flock --unlock 8
  flock --exclusive --nonblock 8 || return 0
  if (($(grep -c '^begin$' "$marked") != $(grep -c '^end$' "$marked"))); then
    for key in $(ctr snapshots ls | sed -n 's/^\(trainyard-link-\S*\).*/\1/p'); do ctr snapshots rm "$key" || true; done
  fi
  while read -r chain; do
    ctr snapshots label "sha256:$chain" containerd.io/gc.root= &>/dev/null &
  done < <(sed -n 's/^marked //p' "$marked" | sort -u)
  wait
  : >"$marked"
}
exec 8>>"$marked" 9<"${store:?}/lock"
flock --shared 8
flock --shared 9
trap unmark EXIT

# For a pod with a user namespace, containerd maps owners on the folder that holds the image's
# snapshots, and on the mounts in it. So links must stay in that folder. They lead to a second mount
# of the store, in an empty snapshot: containerd would clean up anything else. That snapshot is also
# the parent of each bottom layer, since for a lone layer containerd maps only the layer's own folder.
make_anchor() {
  local folder dropins=/etc/systemd/system/containerd.service.d
  folder=$(prepare "trainyard-link-$$")
  folder=${folder%/fs}
  anchor=${folder##*/}
  ctr snapshots commit "trainyard-store-$anchor" "trainyard-link-$$"
  mkdir -p "$folder/trainyard-store" "$dropins"
  local mount="test -e $folder/trainyard-store/lock || mount --bind $store $folder/trainyard-store"
  printf '[Service]\nExecStartPre=-/bin/sh -c "%s"\n' "$mount" >"$dropins/trainyard-store-$anchor.conf"
  sh -c "$mount"
}

echo begin >&8
anchor=$(anchor)
[[ -n $anchor ]] || make_anchor </dev/null
for link in "$@"; do
  chain=${link%:*} parent=sha256:${link#*:}
  [[ $parent != sha256: ]] || parent=trainyard-store-$anchor
  is_whole "$store/layers/$chain" || { echo "layer $chain has left the store" >&2 && exit 1; }
  ! is_changed "$store/layers/$chain" || { echo "layer $chain was changed in the store" >&2 && exit 1; }
  echo "marked $chain" >&8
  link_layer "../$anchor/trainyard-store" "$chain" "$parent" </dev/null
done
echo end >&8
exec 9<&-
import_archive
