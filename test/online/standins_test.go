//go:build long && linux

package online

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/registry"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
)

// publishDebian serves a minimal Debian 13 under each reference.
func (w *world) publishDebian(references ...string) v1.Image {
	image := saved(w.t, built(w.t, "debian", "--source", "testdata/node"))
	for _, reference := range references {
		w.push(reference, image)
	}
	return image
}

// publishTrainer serves what the profile trainer needs for suites that train nothing.
func (w *world) publishTrainer() {
	w.publishDebian("debian:13-slim")
	w.push("gcr.io/distroless/static:nonroot", imageOf(w.t, v1.Config{User: "65532", Env: []string{"PATH=" + systemPath}},
		layerOf(w.t, map[string]string{"etc/passwd": "nonroot:x:65532:65532::/home/nonroot:/sbin/nologin\n", "tmp/": ""})))
	// This compiles it with the module proxy at hand, which a world lacks.
	built(w.t, "controller", "--profile", "trainer")
	w.publishRelease("jobset", "v0.12.0", built(w.t, "jobset", "--profile", "trainer"))
	w.publishChart("jobset", "v0.12.0")
	w.publishChart("lws", "v0.8.0")
}

// publishRelease serves the image and the manifests of one of kubernetes-sigs' projects.
func (w *world) publishRelease(project, version, inDocker string) {
	t := w.t
	reference := "registry.k8s.io/" + project + "/" + project + ":" + version
	w.push(reference, saved(t, inDocker))
	objects := must(krusty.MakeKustomizer(krusty.MakeDefaultOptions()).
		Run(filesys.MakeFsOnDisk(), filepath.Join(moduleDir(t, "sigs.k8s.io/"+project+"@"+version), "config/default")))(t)
	manifests := regexp.MustCompile(`image: \S+/k8s-staging-images/\S+`).ReplaceAll(must(objects.AsYaml())(t), []byte("image: "+reference))
	w.publish(map[string]content{
		assets + "/kubernetes-sigs/" + project + "/releases/download/" + version + "/manifests.yaml": inMemory("application/octet-stream", manifests),
	})
}

// publishChart serves the chart of one of kubernetes-sigs' projects, with the image values that their release script sets.
func (w *world) publishChart(project, version string) {
	t, dir := w.t, w.t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(filepath.Join(moduleDir(t, "sigs.k8s.io/"+project+"@"+version), "charts", project))))
	values := string(must(os.ReadFile(filepath.Join(dir, "values.yaml")))(t))
	values = regexp.MustCompile(`\S+/k8s-staging-images/`).ReplaceAllString(values, "registry.k8s.io/")
	writeFile(t, filepath.Join(dir, "values.yaml"), strings.NewReplacer("pullPolicy: Always", "pullPolicy: IfNotPresent", "tag: main", "tag: "+version).Replace(values))
	chart := must(loader.LoadDir(dir))(t)
	chart.Metadata.Version, chart.Metadata.AppVersion = version[1:], version

	reference := "registry.k8s.io/" + project + "/charts/" + project + ":" + chart.Metadata.Version
	config := w.putBlob(reference, must(json.Marshal(chart.Metadata))(t))
	archive := w.putBlob(reference, must(os.ReadFile(must(chartutil.Save(chart, t.TempDir()))(t)))(t))
	config.MediaType, archive.MediaType = registry.ConfigMediaType, registry.ChartLayerMediaType
	w.putManifest(reference, types.OCIManifestSchema1, must(json.Marshal(v1.Manifest{SchemaVersion: 2, Config: config, Layers: []v1.Descriptor{archive}}))(t))
}

// publishFrameworks serves what the Dockerfiles in those folders of images need: micromamba's image,
// and a conda-forge that has their packages.
func (w *world) publishFrameworks(folders ...string) {
	t := w.t
	w.push("mambaorg/micromamba:2.3.3-debian12-slim", must(mutate.AppendLayers(w.publishDebian(), layerOf(t, map[string]string{
		"usr/bin/micromamba":                string(must(os.ReadFile(must(exec.LookPath("micromamba"))(t)))(t)),
		"opt/conda/conda-meta/history":      "",
		"etc/conda/.condarc":                "channel_alias: https://" + condaChannels + "\n",
		"etc/ssl/certs/ca-certificates.crt": w.authority,
	})))(t))

	type index map[string]map[string]any
	indexes := map[string]index{}
	for _, folder := range folders {
		for _, record := range condaPackages(t, filepath.Join(repository, "images", folder, "packages.txt")) {
			subdir, file := record["subdir"].(string), record["fn"].(string)
			section := map[string]string{".conda": "packages.conda", ".bz2": "packages"}[path.Ext(file)]
			if indexes[subdir] == nil {
				indexes[subdir] = index{"info": {"subdir": subdir}, "packages": {}, "packages.conda": {}}
			}
			indexes[subdir][section][file] = record
			archive := record["archive"].(string)
			w.publish(map[string]content{path.Join(condaChannels, "conda-forge", subdir, file): {
				mediaType: "application/octet-stream", size: must(os.Stat(archive))(t).Size(), open: func() (io.ReadCloser, error) { return os.Open(archive) },
			}})
		}
	}
	for subdir, each := range indexes {
		w.publish(map[string]content{path.Join(condaChannels, "conda-forge", subdir, "repodata.json"): inMemory("application/json", must(json.Marshal(each))(t))})
	}
}

// condaPackages has the machine's micromamba download what a list needs. It returns each package's
// entry in the channel's index, with its file under "archive".
func condaPackages(t *testing.T, list string) []map[string]any {
	t.Helper()
	var solved struct {
		Actions struct{ Link []map[string]any }
	}
	check(t, json.Unmarshal([]byte(outside(t, "env", "CONDA_OVERRIDE_CUDA=", "micromamba", "create", "--yes", "--json", "--download-only",
		"--prefix", filepath.Join(t.TempDir(), "unused"), "--override-channels", "--channel", "conda-forge", "--file", list)), &solved))
	var info struct {
		Caches []string `json:"package cache"`
	}
	check(t, json.Unmarshal([]byte(outside(t, "micromamba", "info", "--json")), &info))
	archives := map[string]string{}
	check(t, filepath.WalkDir(info.Caches[0], func(name string, _ fs.DirEntry, err error) error {
		if _, notUnpacked := os.Stat(filepath.Join(name, "info/index.json")); notUnpacked == nil {
			return filepath.SkipDir
		}
		archives[filepath.Base(name)] = name
		return err
	}))
	for _, record := range solved.Actions.Link {
		record["archive"] = archives[record["fn"].(string)]
		delete(record, "url")
	}
	return solved.Actions.Link
}

// built has the runner make an image offline on the machine itself, and returns its name in Docker.
func built(t *testing.T, image string, flags ...string) string {
	t.Helper()
	words := strings.Fields(outside(t, slices.Concat([]string{program, "build", "--offline", image}, flags)...))
	return words[len(words)-1]
}

// saved returns an image of the machine's own Docker, with compressed layers.
func saved(t *testing.T, reference string) v1.Image {
	t.Helper()
	file := filepath.Join(t.TempDir(), "image.tar")
	outside(t, "docker", "save", "--output", file, reference)
	image := must(tarball.ImageFromPath(file, nil))(t)
	var layers []v1.Layer
	for _, layer := range must(image.Layers())(t) {
		layers = append(layers, must(tarball.LayerFromOpener(layer.Uncompressed, tarball.WithCompressedCaching))(t))
	}
	return imageOf(t, must(image.ConfigFile())(t).Config, layers...)
}

func imageOf(t *testing.T, config v1.Config, layers ...v1.Layer) v1.Image {
	t.Helper()
	base := must(mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, Config: config, RootFS: v1.RootFS{Type: "layers"}}))(t)
	return must(mutate.AppendLayers(base, layers...))(t)
}

// layerOf makes a layer of files by their content. A name that ends in a slash is a folder for anyone.
func layerOf(t *testing.T, files map[string]string) v1.Layer {
	t.Helper()
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		header := &tar.Header{Name: name, Mode: 0o755, Size: int64(len(files[name]))}
		if strings.HasSuffix(name, "/") {
			header.Mode = 0o1777
		}
		check(t, writer.WriteHeader(header))
		must(io.WriteString(writer, files[name]))(t)
	}
	check(t, writer.Close())
	return must(tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }))(t)
}

// moduleDir downloads PATH@VERSION, or the version of PATH that we require.
func moduleDir(t *testing.T, module string) string {
	t.Helper()
	var downloaded struct{ Dir string }
	check(t, json.Unmarshal([]byte(outside(t, "go", "mod", "download", "-json", module)), &downloaded))
	return downloaded.Dir
}
