//go:build long && linux

package online

import (
	"bufio"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

const kubernetes = "v1.34.3"

// publishNode serves a node image that is laid out as Kind's are, and has the user's runs take it.
// The default one is pinned by a digest, which no stand-in can have.
func (w *world) publishNode() {
	const tag = "kindest/node:" + kubernetes
	image := imageOf(w.t, v1.Config{
		Entrypoint: []string{"/usr/local/bin/entrypoint", "/sbin/init"}, Env: []string{"PATH=" + systemPath, "container=docker"}, StopSignal: "SIGRTMIN+3",
	}, must(tarball.LayerFromFile(nodeLayer(w.t)))(w.t))
	// A node trusts the world's CA as a real one trusts the public ones.
	image = must(mutate.AppendLayers(image, layerOf(w.t, map[string]string{"etc/ssl/certs/ca-certificates.crt": w.authority})))(w.t)
	w.env = append(w.env, "E2E_NODE_IMAGE="+tag+"@"+w.push(tag, image))
}

// installKubectl is for the projects whose tests call it.
func (w *world) installKubectl() {
	outside(w.t, "sh", "-c", `docker run --rm --network none --entrypoint cat "$1" /usr/bin/kubectl >"$2" && chmod 755 "$2"`, "-", offlineNode(w.t), w.at("bin/kubectl"))
}

func offlineNode(t *testing.T) string {
	t.Helper()
	return outside(t, program, "node-image", "--offline", "--containerd", "2", "--kubernetes", kubernetes)
}

// nodeLayer returns the file of a node's compressed root filesystem, which it makes once for its inputs.
func nodeLayer(t *testing.T) string {
	t.Helper()
	in, kind := t.TempDir(), moduleDir(t, "sigs.k8s.io/kind")
	check(t, os.CopyFS(in, os.DirFS("testdata/node")))
	check(t, os.CopyFS(filepath.Join(in, "base"), os.DirFS(filepath.Join(kind, "images/base/files"))))
	writeFile(t, filepath.Join(in, "default-cni.yaml"), kindnetManifest(t, kind))
	parts, packages := offlineNode(t), built(t, "node-packages", "--source", "testdata/node")

	hash := sha256.New()
	_, _ = fmt.Fprintln(hash, parts, packages)
	check(t, filepath.WalkDir(in, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			_, err = hash.Write(must(os.ReadFile(name))(t))
		}
		return err
	}))
	dir := filepath.Join(must(os.UserCacheDir())(t), "trainyard-test", "published-node")
	file := filepath.Join(dir, fmt.Sprintf("%.8x.tar.gz", hash.Sum(nil)))
	if _, err := os.Stat(file); err == nil {
		return file
	}
	check(t, errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o755)))

	container := fmt.Sprint("trainyard-test-published-node-", os.Getpid())
	defer func() { _ = exec.Command("docker", "rm", "--force", container).Run() }()
	outside(t, "bash", "-o", "pipefail", "-c", `docker run --rm --network none --entrypoint tar "$1" -c -C / usr/local/bin usr/bin/kube{adm,ctl,let} \
			kind/images kind/manifests/default-storage.yaml |
		docker run --interactive --name "$2" --network none --volume "$3:/in:ro" "$4" bash /in/assemble.sh "$5"`,
		"-", parts, container, in, packages, kubernetes)

	draft := must(os.Create(file + ".draft"))(t)
	buffered := bufio.NewWriterSize(draft, 1<<20)
	compressed := must(gzip.NewWriterLevel(buffered, gzip.BestSpeed))(t)
	export := exec.Command("docker", "export", container)
	export.Stdout, export.Stderr = compressed, os.Stderr
	check(t, errors.Join(export.Run(), compressed.Close(), buffered.Flush(), draft.Close()))
	check(t, os.Rename(draft.Name(), file))
	return file
}

// kindnetManifest reads the manifest that Kind puts in its node images, which it does not export.
func kindnetManifest(t *testing.T, kind string) string {
	t.Helper()
	source := must(os.ReadFile(filepath.Join(kind, "pkg/build/nodeimage/const_cni.go")))(t)
	found := regexp.MustCompile("(?s)const kindnetdImage = \"(.*?)\".*const defaultCNIManifest = `(.*)`").FindStringSubmatch(string(source))
	if found == nil {
		t.Fatal("Kind has moved its CNI manifest")
	}
	return strings.Replace(found[2], "` + kindnetdImage + `", found[1], 1)
}
