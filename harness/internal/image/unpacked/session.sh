# shellcheck shell=bash
# The life of a session. Arguments: look, unpack or trim. It follows store.sh.
: "${store:?}" "${boot:?}"
mkdir -p "$store"/{layers,sessions}
exec 9>>"$store/lock"
if [[ $1 != trim ]]; then
  flock --shared 9
elif ! flock --exclusive --timeout 3 9; then
  echo busy
  exec cat
fi

# One session at a time takes a folder, and with it what dead ones and power cuts have left.
exec 7<"$store/sessions"
flock 7
work=$(mktemp -d "$store/sessions/XXXXXXXX")
exec 8<"$work"
flock 8
mkdir "$work"/{trash,spool}
for old in "$store"/sessions/*; do
  if flock --nonblock 6 6<"$old"; then mv "$old" "$work/trash/"; fi 2>/dev/null || true
done
for layer in "$store"/layers/*; do
  is_whole "$layer" || mv "$layer" "$work/trash/"
done
exec 7<&-
ln -sT "$work" /run/session

if [[ $1 == unpack ]]; then
  # The stream processor lets containerd unpack a layer that is in no content store: it swaps a
  # placeholder blob for whatever /run/layer leads to.
  cat >/run/containerd.toml <<TOML
version = 2
root = "$work/root"
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.cri.v1.images", "io.containerd.cri.v1.runtime"]
[stream_processors.layer]
accepts = ["application/vnd.oci.image.layer.trainyard.placeholder"]
returns = "application/vnd.docker.image.rootfs.diff.tar"
path = "sh"
args = ["-c", "cat >/dev/null; exec cat /run/layer"]
TOML
  containerd --config /run/containerd.toml --log-level error &>/run/containerd.log 8<&- 9>&- &
  daemon=$!
  until [[ -S /run/containerd/containerd.sock ]]; do
    kill -0 "$daemon" 2>/dev/null || { cat /run/containerd.log >&2 && exit 1; }
    sleep 0.01
  done
fi

echo ready
cat >/dev/null

exec &>/dev/null 9>&-
set +e
if [[ -n $daemon ]]; then kill -9 "$daemon" && wait "$daemon"; fi
# Under another name, nothing can be moved from it into the store while it is being emptied.
mv "$work" "$work.done"
rm -rf "$work.done"
unsynced=()
for layer in "$store"/layers/*; do
  if [[ ! -e $layer/synced && -e $layer/boot-$boot ]]; then unsynced+=("$layer/synced"); fi
done
# Any session does this, since the one that unpacked may have been killed.
if ((${#unsynced[@]})); then sync --file-system "$store" && touch "${unsynced[@]}"; fi
