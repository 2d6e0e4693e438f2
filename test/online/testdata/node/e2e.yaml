version: 1
name: online-tests

images:
  debian:
    packages: {}
  # Those of Kind's base image, less the clients of network and FUSE file systems.
  node-packages:
    packages:
      debian:
        [ca-certificates, conntrack, containernetworking-plugins, curl, ethtool, iproute2, iptables, jq, kmod, mount, nftables, pigz, procps, runc, systemd]

suites:
  unused:
    images: [debian, node-packages]
    command: {run: ["false"]}
