//go:build linux

package test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// engineProxy stands between the runner and the engine, so that a test can take the engine away.
type engineProxy struct {
	// variable points a program at the proxy.
	variable string
	// die breaks every connection and refuses new ones. freeze holds up all traffic for good.
	die, freeze func()
}

func dialEngine(t *testing.T) func() (net.Conn, error) {
	t.Helper()
	host := shell(t, ".", "docker", "context", "inspect", "--format={{.Endpoints.docker.Host}}")
	socket, local := strings.CutPrefix(host, "unix://")
	if !local {
		t.Fatalf("this test needs an engine on a local socket, not at %s", host)
	}
	return func() (net.Conn, error) { return net.Dial("unix", socket) }
}

func listenAsEngine(t *testing.T) (listener net.Listener, variable string) {
	t.Helper()
	// A socket's path must be short, which t.TempDir's is not.
	dir, err := os.MkdirTemp("", "proxy")
	if err == nil {
		listener, err = net.Listen("unix", filepath.Join(dir, "docker.sock"))
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = errors.Join(listener.Close(), os.RemoveAll(dir)) })
	return listener, "DOCKER_HOST=unix://" + listener.Addr().String()
}

func newEngineProxy(t *testing.T) engineProxy {
	t.Helper()
	dial := dialEngine(t)
	listener, variable := listenAsEngine(t)
	alive, die := context.WithCancel(t.Context())
	flowing, freeze := context.WithCancel(context.Background())
	context.AfterFunc(alive, func() { _ = listener.Close() })
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, readerFunc(func(p []byte) (int, error) {
			n, err := from.Read(p)
			if flowing.Err() != nil {
				<-alive.Done()
			}
			return n, err
		}))
		_ = to.(*net.UnixConn).CloseWrite()
	}
	serve := func(client net.Conn) {
		defer func() { _ = client.Close() }()
		engine, err := dial()
		if err != nil {
			return
		}
		defer func() { _ = engine.Close() }()
		defer context.AfterFunc(alive, func() { _ = errors.Join(client.Close(), engine.Close()) })()
		var both sync.WaitGroup
		both.Go(func() { pass(engine, client) })
		both.Go(func() { pass(client, engine) })
		both.Wait()
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go serve(client)
		}
	}()
	return engineProxy{variable: variable, die: die, freeze: freeze}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// alteredEngine returns the variable for an engine whose requests go through alter.
func alteredEngine(t *testing.T, alter func(w http.ResponseWriter, r *http.Request, engine http.Handler)) string {
	t.Helper()
	dial := dialEngine(t)
	engine := &httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "docker" },
		Transport:    &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return dial() }},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
	listener, variable := listenAsEngine(t)
	go func() {
		_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { alter(w, r, engine) }))
	}()
	return variable
}
