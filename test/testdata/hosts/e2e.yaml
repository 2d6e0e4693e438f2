# The machines on which the tests of engines and hosts run the runner.
version: 1
name: hosts

images:
  docker:
    packages:
      debian: [docker.io, docker-cli, docker-buildx, git, make, openssl]
  podman:
    packages:
      debian: [podman, crun, netavark, aardvark-dns, nftables, iproute2, git]
  apt:
    packages:
      debian: [apt]
  guest:
    packages:
      debian: [docker.io, docker-cli, systemd-sysv, dbus, linux-image-cloud-amd64, e2fsprogs, qemu-system-x86]

suites:
  unused:
    command: {run: ["false"]}
