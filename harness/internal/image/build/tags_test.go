package build

import (
	"errors"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
)

// internet is a transport on which one local server has every name, until it is cut off.
type internet struct {
	*localServer
	cutOff atomic.Bool
}

func newInternet(t *testing.T) *internet {
	i, usual := &internet{localServer: newRegistry(t)}, remote.DefaultTransport
	remote.DefaultTransport = i
	t.Cleanup(func() { remote.DefaultTransport = usual })
	return i
}

func (i *internet) RoundTrip(r *http.Request) (*http.Response, error) {
	if i.cutOff.Load() {
		return nil, &net.OpError{Op: "dial", Err: errors.New("network is unreachable")}
	}
	local := r.Clone(r.Context())
	local.URL.Scheme, local.URL.Host = "http", i.host
	return http.DefaultTransport.RoundTrip(local)
}

func TestAVersionIsAskedForOnce(t *testing.T) {
	const ref = "registry.invalid/tool:v1.2.3"
	server, p := newInternet(t), newProject(t, images{"tool": recipe(config.Recipe{Reference: ref})}, nil)
	first, second := imageWith(t, "one"), imageWith(t, "two")
	_, digest := server.push("tool:v1.2.3", first)
	p.pull(ref)

	server.push("tool:v1.2.3", second)
	server.cutOff.Store(true)
	for _, warm := range []string{ref, "registry.invalid/tool@" + digest} {
		if got := p.pull(warm); got.ID != idOf(t, first) || got.Digest != digest || len(got.Substitutions) > 0 {
			t.Errorf("%s with no network: %+v", warm, got)
		}
	}
	server.cutOff.Store(false)
	p.pull(ref)
	if requests := server.takeRequests(); len(requests) > 0 {
		t.Errorf("a warm run asked: %q", requests)
	}

	p.NoCache = true
	if got := p.pull(ref); got.ID != idOf(t, second) {
		t.Errorf("with NoCache: %+v", got)
	}
}

func TestAnImageUnderTestIsAlwaysAskedFor(t *testing.T) {
	const ref = "registry.invalid/app:v1.2.3"
	server, p := newInternet(t), newProject(t, images{"app": recipe(config.Recipe{Go: &config.GoRecipe{Package: "absent"}})}, nil)
	p.Overrides, p.NoEngine, p.MayLackNetwork = map[string]string{"app": ref}, errors.New("none"), true
	for _, file := range []string{"built", "rebuilt"} {
		pushed := imageWith(t, file)
		server.push("app:v1.2.3", pushed)
		if got := p.build("app"); got.ID != idOf(t, pushed) {
			t.Errorf("%s: got %+v", file, got)
		}
	}
	server.cutOff.Store(true)
	p.fails("app", fault.BlameMachine, "network is unreachable")
}

func TestALocalRegistryIsAlwaysAsked(t *testing.T) {
	t.Parallel()
	server, p := newRegistry(t), newProject(t, nil, nil)
	for _, file := range []string{"built", "rebuilt"} {
		pushed := imageWith(t, file)
		if ref, _ := server.push("app:v1.2.3", pushed); p.pull(ref).ID != idOf(t, pushed) {
			t.Errorf("%s was not pulled", file)
		}
	}
}

func TestAVersionWhoseImageIsGoneIsAskedForAgain(t *testing.T) {
	const ref = "registry.invalid/tool:v1.2.3"
	server, p := newInternet(t), newProject(t, nil, nil)
	_, digest := server.push("tool:v1.2.3", imageWith(t, "one"))
	p.pull(ref)
	second := imageWith(t, "two")
	server.push("tool:v1.2.3", second)
	must(t, p.Store.Forget(t.Context(), "pull "+p.builder().arch+" "+digest))
	server.misbehave(func(w http.ResponseWriter, r *http.Request) bool {
		gone := strings.HasSuffix(r.URL.Path, digest)
		if gone {
			w.WriteHeader(http.StatusNotFound)
		}
		return gone
	})
	if got := p.pull(ref); got.ID != idOf(t, second) {
		t.Errorf("got %+v", got)
	}
}

func TestWithNoNetworkAMovingTagHasAStandIn(t *testing.T) {
	const ref = "shell:13-slim"
	server, p := newInternet(t), newProject(t, images{"shell": recipe(config.Recipe{Reference: ref})}, nil)
	_, digest := server.push("library/shell:13-slim", imageWith(t, "one"))
	if HasReachedDockerHub(p.Workspace.CacheDir) {
		t.Error("an empty cache has reached Docker Hub")
	}
	online := p.build("shell")
	if !HasReachedDockerHub(p.Workspace.CacheDir) || len(online.Substitutions) > 0 {
		t.Errorf("after a pull: %+v", online)
	}

	server.cutOff.Store(true)
	p.fails("shell", fault.BlameMachine, "network is unreachable")
	p.MayLackNetwork = true
	if got := p.build("shell"); got.ID != online.ID || len(got.Substitutions) != 1 || !strings.Contains(got.Substitutions[0].Used, digest) {
		t.Errorf("got %+v", got)
	}
	_, err := p.builder().Pull(t.Context(), "shell:14-slim")
	wantFault(t, err, fault.BlameMachine, "network is unreachable")

	server.cutOff.Store(false)
	for status, blame := range map[int]fault.Blame{
		http.StatusServiceUnavailable: fault.BlameMachine, http.StatusUnauthorized: fault.BlameMachine, http.StatusNotFound: fault.BlameUsage,
	} {
		server.misbehave(func(w http.ResponseWriter, r *http.Request) bool {
			if r.URL.Path != "/v2/" {
				w.WriteHeader(status)
			}
			return true
		})
		p.fails("shell", blame, ref)
	}
}

func TestAPullWaitsAsLongAsTheRegistryAsks(t *testing.T) {
	t.Parallel()
	for _, limited := range []string{"/manifests/", "/blobs/"} {
		t.Run(limited, func(t *testing.T) {
			t.Parallel()
			server, p := newRegistry(t), newProject(t, nil, nil)
			ref, _ := server.push("tool:1", imageWith(t, "one"))
			var until time.Time
			server.misbehave(func(w http.ResponseWriter, r *http.Request) bool {
				if !strings.Contains(r.URL.Path, limited) {
					return false
				}
				if until.IsZero() {
					until = time.Now().Add(time.Second)
				} else if time.Now().After(until) {
					return false
				}
				w.Header().Set("Retry-After", "1")
				w.WriteHeader(http.StatusTooManyRequests)
				return true
			})
			p.pull(ref)
		})
	}
}

func TestAPullLimitOfHoursIsNotWaitedFor(t *testing.T) {
	t.Parallel()
	server, p := newRegistry(t), newProject(t, nil, nil)
	for _, after := range []string{"21600", time.Now().Add(6*time.Hour + time.Minute/2).UTC().Format(http.TimeFormat)} {
		server.misbehave(func(w http.ResponseWriter, r *http.Request) bool {
			if r.URL.Path != "/v2/" {
				w.Header().Set("Retry-After", after)
				w.WriteHeader(http.StatusTooManyRequests)
			}
			return true
		})
		_, err := p.builder().Pull(t.Context(), server.host+"/tool:1")
		wantFault(t, err, fault.BlameMachine, "429", "asks to wait 6h0m")
		if requests := server.takeRequests(); len(requests) != 1 {
			t.Errorf("asked again: %q", requests)
		}
	}
}

func TestANodeImageFromDockerHubShowsThatItWasReached(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("a", 64)
	for ref, want := range map[string]bool{
		"kindest/node:v1.34.11" + digest: true, "kindest/node:v1.34.11": false, "registry.invalid/node" + digest: false, "": false,
	} {
		cache := t.TempDir()
		if RememberPulled(cache, ref); HasReachedDockerHub(cache) != want {
			t.Errorf("after %q, want %t", ref, want)
		}
	}
}

func TestOneRunAsksOnceAboutATag(t *testing.T) {
	server, builder := newInternet(t), newProject(t, nil, nil).builder()
	_, first := server.push("tool:stable", imageWith(t, "one"))
	ref, err := parseReference("registry.invalid/tool:stable")
	must(t, err)
	for range 2 {
		if got, err := builder.resolve(t.Context(), ref); err != nil || got.digest != first {
			t.Errorf("got %+v, %v, want %s", got, err, first)
		}
		server.push("tool:stable", imageWith(t, "two"))
	}
}
