# shellcheck shell=bash
# Adds one layer to the store. It follows store.sh.
# Arguments: SPOOLED (a file's name, or empty for standard input), ARCHIVE (base64, of an image whose
# top layer is the placeholder), then the chain IDs from the bottom layer up to the new one.
: "${store:?}" "${snapshots:?}" "${boot:?}"
spooled=$1 archive=$2
shift 2
chain=${!#}
work=$(readlink /run/session)

# Sessions that bring the same layer take turns. Locks are shared by prefix, so that they are few.
mkdir -p "$store/locks"
exec 9>>"$store/locks/${chain:0:2}"
flock 9
if is_whole "$store/layers/$chain"; then exec cat >/dev/null; fi

parent='' below=()
for lower in "${@:1:$#-1}"; do
  [[ -e /run/has-$lower ]] || link_layer "$store" "$lower" "$parent"
  : >"/run/has-$lower"
  parent=sha256:$lower below+=("$store/layers/$lower/size")
done

if [[ -n $spooled ]]; then ln -sfT "$work/spool/$spooled" /run/layer; else ln -sfT "/proc/$$/fd/0" /run/layer; fi
base64 --decode <<<"$archive" | import_archive
size=$(ctr snapshots usage -b "sha256:$chain" | { read -r _ && read -r _ bytes _ && echo "$bytes"; })

# containerd has checked the digest. The new snapshot is the only one that is no link.
draft=$(mktemp -d "$work/layer.XXXXXXXX")
chmod 755 "$draft"
for folder in "$work/root/$snapshots"/*/fs; do
  if [[ ! -L $folder ]]; then
    mv -T "$folder" "$draft/fs"
    ln -sT "$store/layers/$chain/fs" "$folder"
  fi
done
echo "$size" >"$draft/size"
: >"$draft/boot-$boot"
is_whole "$draft"
mv -T "$draft" "$store/layers/$chain"
: >"/run/has-$chain"
# A layer is never older than one above it, so that trimming takes tops first.
if ((${#below[@]})); then touch -c "${below[@]}"; fi
