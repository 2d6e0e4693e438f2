//go:build long && linux

package online

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"runtime"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const (
	login, password = "dev", "open sesame"
	// privateOwner's repositories need the login. Any other gives a token to anyone, as on Docker Hub.
	privateOwner = "acme/"
)

var registryPath = regexp.MustCompile(`^/v2/(.+)/(manifests|blobs)/[^/]+$`)

func (i *internet) serveRegistry(w http.ResponseWriter, r *http.Request, host string) {
	var repository, kind string
	if parts := registryPath.FindStringSubmatch(r.URL.Path); parts != nil {
		repository, kind = parts[1], parts[2]
	}
	realm := host
	if host == hub || host == name.DefaultRegistry || host == mirror {
		host, realm = name.DefaultRegistry, hubTokens
	}
	token := r.Header.Get("Authorization")
	// A mirror has its own account at Docker Hub, and asks its clients for none.
	if allowed := r.Host == mirror || token == "Bearer member" || token == "Bearer anyone" && !strings.HasPrefix(repository, privateOwner); !allowed {
		challenge := fmt.Sprintf(`Bearer realm="https://%s/token",service=%q`, realm, host)
		if repository != "" {
			challenge += fmt.Sprintf(`,scope="repository:%s:pull"`, repository)
		}
		if token != "" {
			challenge += `,error="insufficient_scope"`
		}
		w.Header().Set("WWW-Authenticate", challenge)
		i.record(http.StatusUnauthorized, r)
		registryError(w, http.StatusUnauthorized, "UNAUTHORIZED", "authentication required")
		return
	}
	switch {
	case r.URL.Path == "/v2/":
		i.answer(w, r, http.StatusOK)
	case kind != "manifests" || !i.refuses(w, r, host+repository):
		i.serveContent(w, r, host+r.URL.Path)
	}
}

// issueToken takes a login in the header, or in the form of an OAuth request.
func issueToken(w http.ResponseWriter, r *http.Request) (status int) {
	user, secret, _ := r.BasicAuth()
	user, secret = cmp.Or(user, r.FormValue("username")), cmp.Or(secret, r.FormValue("password"))
	token := "anyone"
	if user != "" {
		if token = "member"; user != login || secret != password {
			return http.StatusUnauthorized
		}
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = fmt.Fprintf(w, `{"token": %q, "access_token": %[1]q, "expires_in": 300}`, token)
	return http.StatusOK
}

func registryError(w http.ResponseWriter, status int, code, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, `{"errors": [{"code": %q, "message": %q}]}`, code, message)
}

// push publishes an image as real ones are: in an index that has another architecture too. It
// returns the index's digest.
func (w *world) push(reference string, image v1.Image) string {
	t := w.t
	t.Helper()
	foreign := must(mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: "s390x"}))(t)
	var index = mutate.IndexMediaType(empty.Index, types.DockerManifestList)
	for _, each := range []struct {
		arch  string
		image v1.Image
	}{{"s390x", foreign}, {runtime.GOARCH, image}} {
		w.pushManifest(reference, each.image)
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add: each.image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: each.arch}},
		})
	}
	return w.putManifest(reference, types.DockerManifestList, must(index.RawManifest())(t))
}

func (w *world) pushManifest(reference string, image v1.Image) {
	t := w.t
	t.Helper()
	w.putBlob(reference, must(image.RawConfigFile())(t))
	for _, layer := range must(image.Layers())(t) {
		digest := must(layer.Digest())(t).String()
		w.publish(map[string]content{w.locate(reference, "blobs", digest): {"application/octet-stream", digest, must(layer.Size())(t), layer.Compressed}})
	}
	w.putManifest(reference, must(image.MediaType())(t), must(image.RawManifest())(t))
}

func (w *world) putBlob(reference string, data []byte) v1.Descriptor {
	blob := inMemory("application/octet-stream", data)
	w.publish(map[string]content{w.locate(reference, "blobs", blob.digest): blob})
	return v1.Descriptor{Digest: must(v1.NewHash(blob.digest))(w.t), Size: blob.size}
}

// putManifest serves a manifest by its digest, and by the tag or digest of the reference.
func (w *world) putManifest(reference string, mediaType types.MediaType, data []byte) (digest string) {
	manifest := inMemory(string(mediaType), data)
	for _, version := range []string{manifest.digest, must(name.ParseReference(reference))(w.t).Identifier()} {
		w.publish(map[string]content{w.locate(reference, "manifests", version): manifest})
	}
	return manifest.digest
}

func (w *world) locate(reference, kind, version string) string {
	repository := must(name.ParseReference(reference))(w.t).Context()
	return fmt.Sprintf("%s/v2/%s/%s/%s", repository.RegistryStr(), repository.RepositoryStr(), kind, version)
}

func inMemory(mediaType string, data []byte) content {
	digest, size, _ := v1.SHA256(bytes.NewReader(data))
	return content{mediaType, digest.String(), size, func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }}
}
