package load

import (
	"archive/tar"
	"bytes"
	"crypto/rand"
	"strings"
	"testing"

	"github.com/trainyard-ci/trainyard/harness/internal/image/unpacked"
)

// ownedBy returns a layer with one file, which its user owns with the next group.
func ownedBy(user int, name string) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	_ = w.WriteHeader(&tar.Header{Name: name, Uid: user, Gid: user + 1, Mode: 0o600, PAXRecords: map[string]string{"comment": rand.Text()}})
	_ = w.Close()
	return out.Bytes()
}

// wantOwners checks files in a container with a user namespace, whose root is mounted as for a pod with hostUsers: false.
func (s *fixture) wantOwners(ref string, want ...string) {
	s.Helper()
	const script = `ref=$1; shift
ctr -n k8s.io run --rm --cgroup '' --uidmap 0:200000:65536 --gidmap 0:200000:65536 --remap-labels \
  $(for dir in /usr /lib /lib64; do [ ! -e $dir ] || echo --mount type=bind,src=$dir,dst=$dir,options=rbind:ro; done) \
  "$ref" "owners-$$" /usr/bin/stat --format %n=%u:%g "${@%=*}"`
	if got := s.sh(s.nodes[0], script, append([]string{ref}, want...)...); got != strings.Join(want, "\n") {
		s.Errorf("%s has the owners\n%s\nwant %s", ref, got, want)
	}
}

func TestLinkedFilesKeepTheirOwnersInAUserNamespace(t *testing.T) {
	t.Parallel()
	s := newFixture(t).only(1)
	const name = "docker.io/library/owners:"
	bottom, middle, streamed := ownedBy(0, "bottom"), ownedBy(1000, "middle"), ownedBy(2000, "streamed")
	s.wantLinked(s.linking().load(s.image(bottom).Named(name+"one"), s.image(bottom, middle).Named(name+"two")))
	s.load(s.image(bottom, middle, streamed).Named(name + "mixed"))
	s.wantOwners(name+"one", "/bottom=0:1")
	s.wantOwners(name+"two", "/bottom=0:1", "/middle=1000:1001")
	s.wantOwners(name+"mixed", "/bottom=0:1", "/middle=1000:1001", "/streamed=2000:2001")
}

func TestNoLinksWhereContainerdCannotMapTheirOwners(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	// The script sees a node that has never linked, with other versions.
	const script = `snapshots=absent; mount --bind "$(echo "$1" >/tmp/version-$$; echo /tmp/version-$$)" /kind/version
containerd() { echo "containerd github.com/containerd/containerd/v2 $version 1c4457e"; }
for version in v1.7.24 v2.0.6 v2.0.7 v2.0.11 v2.1.4 v2.1.5 v2.2.0 2.2.7+unknown v2.3.0 v2.20.0; do can_link || echo -n "$version "; done`
	for kubernetes, want := range map[string]string{"v1.32.11": "", "v1.33.0": "v2.0.7 v2.0.11 v2.1.5 v2.2.0 2.2.7+unknown"} {
		if got := s.sh(s.nodes[0], `unshare --mount bash -ec "$1" test "$2"`, unpacked.Shell+script, kubernetes); got != want {
			t.Errorf("Kubernetes %s is streamed to on containerd %q, want %q", kubernetes, got, want)
		}
	}
}
