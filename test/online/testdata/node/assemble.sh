#!/bin/bash
# Turns this container into a node image, by the steps of Kind's base image and of kind build node-image.
# /in has this folder, Kind's own files in base, and Kind's default-cni.yaml. Standard input is an
# archive of the offline node image's programs and component images. $1 is the version of Kubernetes.
set -euo pipefail
tar -x -C /

cp -r --no-preserve=mode /in/base/{etc,kind,usr} /
chmod 755 /usr/local/bin/* /kind/bin/*
install -D -m 644 /in/default-cni.yaml /kind/manifests/default-cni.yaml
printf %s "$1" >/kind/version
mkdir -p /etc/kubernetes/manifests /opt/cni/bin
mv /usr/lib/cni/{host-local,loopback,portmap,ptp} /opt/cni/bin
rm -r /usr/lib/cni

rm -f /etc/systemd/system/*.wants/* /lib/systemd/system/{multi-user,local-fs,basic}.target.wants/* \
  /lib/systemd/system/sysinit.target.wants/systemd-tmpfiles-setup.service /lib/systemd/system/sockets.target.wants/*{udev,initctl}*
echo ReadKMsg=no >>/etc/systemd/journald.conf
ln -sf /usr/lib/systemd/systemd /sbin/init
systemctl enable kubelet.service containerd.service undo-mount-hacks.service
systemctl mask systemd-binfmt.service
ctr oci spec | jq '.hooks.createContainer += [{path: "/kind/bin/mount-product-files.sh"}] | del(.process.rlimits)' >/etc/containerd/cri-base.json

# Unlike Kind's: Debian's settings stay out of the host's kernel, and root may lack CAP_SYS_RESOURCE.
rm -f /usr/lib/sysctl.d/*
sed -i 's/restrict_oom_score_adj = false/restrict_oom_score_adj = true/' /etc/containerd/config.toml
sed -i '/^KUBELET_EXTRA_ARGS/s/$/ --feature-gates=KubeletInUserNamespace=true/' /etc/default/kubelet

# add_layer IMAGE SCRIPT PROGRAM... makes a script the entrypoint, and adds the programs that it runs.
add_layer() {
  local image=/kind/images/$1 script=$2 layer program file
  layer=$(mktemp -d)
  chmod 755 "$layer"
  install "/in/$script" "$layer/entrypoint"
  for program in "${@:3}"; do
    install -D "$(command -v "$program")" "$layer/usr/bin/$program"
    for file in $(ldd "$layer/usr/bin/$program" | grep -o '=> /\S*' | cut -c 4-); do
      install -D "$file" "$layer/usr${file#/usr}"
    done
  done
  tar -c -f "$image/2.tar" -C "$layer" .
  jq --arg id "sha256:$(sha256sum <"$image/2.tar" | cut -d ' ' -f 1)" \
    '.rootfs.diff_ids += [$id] | del(.history) | .config.Entrypoint = ["/entrypoint"]' "$image/config.json" >/tmp/config.json
  mv /tmp/config.json "$image"
  rm -r "$layer"
}
cp -r /kind/images/pause /kind/images/kindnetd
sed -i 's/"User":"[0-9:]*"/"User":"0"/' /kind/images/kindnetd/config.json
add_layer kindnetd kindnetd.sh ip kubectl mv
add_layer coredns coredns.sh

containerd 2>/tmp/containerd.log &
until ctr info >/dev/null 2>&1; do
  kill -0 $! || { cat /tmp/containerd.log && exit 1; }
  sleep 0.2
done
cd /kind/images
for reference in $(kubeadm config images list --kubernetes-version "$1" | grep -v /pause:) \
  $(sed -n 's/^ *sandbox_image = "\(.*\)"/\1/p' /etc/containerd/config.toml) $(sed -n 's/^ *image: //p' /in/default-cni.yaml); do
  name=$(basename "${reference%:*}")
  jq -n --arg name "$name" --arg tag "$reference" '[{Config: "\($name)/config.json", RepoTags: [$tag], Layers: $ARGS.positional}]' \
    --args "$name"/*.tar >manifest.json
  tar -c -f image.tar manifest.json "$name"
  ctr --namespace=k8s.io images import --label=io.cri-containerd.pinned=pinned --all-platforms --no-unpack --digests image.tar
done
kill $!
wait
rm -r /kind/images /tmp/containerd.log
