//go:build long && linux

package online

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"maps"
	"math"
	"math/big"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

const (
	// serverAddress is from a range for documentation. Containers reach it as they would the Internet.
	serverAddress = "192.0.2.1"

	hub, hubTokens, assets, condaChannels = "registry-1.docker.io", "auth.docker.io", "release-assets.githubusercontent.com", "conda.test"
	proxy, mirror                         = "proxy.corp.test", "mirror.corp.test"
)

var publicHosts = []string{hub, hubTokens, "index.docker.io", "gcr.io", "ghcr.io", "registry.k8s.io", "github.com", assets, condaChannels}

// internet is all that a world can reach: a name server, one HTTPS server under many names, and a proxy.
type internet struct {
	// authority is the PEM certificate of the one CA that the world trusts.
	authority string

	mu        sync.Mutex
	resolving []string
	content   map[string]content // by HOST/PATH
	requests  []string
	wait      time.Duration
	limited   map[string]time.Time // until when, by client and repository
}

// content is what a URL serves.
type content struct {
	mediaType, digest string
	size              int64
	open              func() (io.ReadCloser, error)
}

func newInternet(t *testing.T, inside namespaces) *internet {
	t.Helper()
	i := &internet{resolving: publicHosts, content: map[string]content{}, limited: map[string]time.Time{}}
	var certificate tls.Certificate
	i.authority, certificate = newCertificate(t, append([]string{mirror}, publicHosts...))

	serve := func(port string, handler http.Handler, wrap func(net.Listener) net.Listener) {
		server := &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0)}
		check(t, inside.do(func() error {
			listener, err := net.Listen("tcp", serverAddress+":"+port)
			if err == nil {
				go func() { _ = server.Serve(wrap(listener)) }()
			}
			return err
		}))
		t.Cleanup(func() { _ = server.Close() })
	}
	serve("443", i, func(l net.Listener) net.Listener {
		return tls.NewListener(l, &tls.Config{Certificates: []tls.Certificate{certificate}})
	})
	serve("3128", i.tunnel(inside), func(l net.Listener) net.Listener { return l })

	var names net.PacketConn
	check(t, inside.do(func() (err error) {
		names, err = net.ListenPacket("udp", serverAddress+":53")
		return err
	}))
	t.Cleanup(func() { _ = names.Close() })
	go i.serveNames(names)
	return i
}

// resolveOnly makes the name server say that no other name exists.
func (i *internet) resolveOnly(hosts ...string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.resolving = hosts
}

// limitRate has each repository and release refuse a client for that long after its first request.
func (i *internet) limitRate(wait time.Duration) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.wait = wait
}

// takeRequests returns a line for each request since the last call: STATUS METHOD HOST/PATH CLIENT.
// The status "early" is a 429 for a client that had been told to wait. A name that was not found is "NXDOMAIN NAME".
func (i *internet) takeRequests() (taken []string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	taken, i.requests = i.requests, nil
	return taken
}

func (i *internet) record(status any, r *http.Request) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.requests = append(i.requests, fmt.Sprintf("%v %s %s%s %s", status, r.Method, r.Host, r.URL.Path, clientOf(r)))
}

func clientOf(r *http.Request) string {
	name, _, _ := strings.Cut(r.UserAgent(), "/")
	return name
}

func (i *internet) publish(more map[string]content) {
	i.mu.Lock()
	defer i.mu.Unlock()
	maps.Copy(i.content, more)
}

func (i *internet) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	host := strings.TrimSuffix(r.Host, ":443")
	switch {
	case r.URL.Path == "/token":
		i.answer(w, r, issueToken(w, r))
	case strings.HasPrefix(r.URL.Path, "/v2/"):
		i.serveRegistry(w, r, host)
	case host == "github.com":
		if !i.refuses(w, r, host+r.URL.Path) {
			w.Header().Set("Location", "https://"+assets+r.URL.Path)
			i.answer(w, r, http.StatusFound)
		}
	default:
		i.serveContent(w, r, host+r.URL.Path)
	}
}

// answer sends a status, unless it is 200 and so has gone with the body.
func (i *internet) answer(w http.ResponseWriter, r *http.Request, status int) {
	i.record(status, r)
	if status != http.StatusOK {
		w.WriteHeader(status)
	}
}

// refuses answers 429 if the client must wait for a resource.
func (i *internet) refuses(w http.ResponseWriter, r *http.Request, resource string) bool {
	i.mu.Lock()
	until, told := i.limited[clientOf(r)+resource]
	if !told {
		until = time.Now().Add(i.wait)
		i.limited[clientOf(r)+resource] = until
	}
	i.mu.Unlock()
	left := time.Until(until)
	if left <= 0 {
		return false
	}
	i.record(map[bool]string{false: "429", true: "early"}[told], r)
	w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(left.Seconds()))))
	registryError(w, http.StatusTooManyRequests, "TOOMANYREQUESTS", "You have reached your pull rate limit.")
	return true
}

func (i *internet) serveContent(w http.ResponseWriter, r *http.Request, location string) {
	i.mu.Lock()
	found, exists := i.content[location]
	i.mu.Unlock()
	if !exists {
		i.record(http.StatusNotFound, r)
		registryError(w, http.StatusNotFound, "MANIFEST_UNKNOWN", "manifest unknown")
		return
	}
	body, err := found.open()
	if err != nil {
		i.answer(w, r, http.StatusInternalServerError)
		return
	}
	defer func() { _ = body.Close() }()
	w.Header().Set("Content-Type", found.mediaType)
	w.Header().Set("Content-Length", strconv.FormatInt(found.size, 10))
	if found.digest != "" {
		w.Header().Set("Docker-Content-Digest", found.digest)
	}
	if i.answer(w, r, http.StatusOK); r.Method != http.MethodHead {
		_, _ = io.Copy(w, body)
	}
}

// tunnel is a proxy that reaches the public hosts, whether or not their names resolve.
func (i *internet) tunnel(inside namespaces) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || !slices.Contains(publicHosts, strings.TrimSuffix(r.Host, ":443")) {
			i.answer(w, r, http.StatusForbidden)
			return
		}
		var server net.Conn
		if err := inside.do(func() (err error) {
			server, err = net.Dial("tcp", serverAddress+":443")
			return err
		}); err != nil {
			i.answer(w, r, http.StatusBadGateway)
			return
		}
		defer func() { _ = server.Close() }()
		client, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer func() { _ = client.Close() }()
		i.record(http.StatusOK, r)
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(server, client) }()
		_, _ = io.Copy(client, server)
	}
}

func (i *internet) serveNames(conn net.PacketConn) {
	for packet := make([]byte, 1500); ; {
		size, client, err := conn.ReadFrom(packet)
		if err != nil {
			return
		}
		var query dnsmessage.Message
		if query.Unpack(packet[:size]) != nil || len(query.Questions) != 1 {
			continue
		}
		question := query.Questions[0]
		name := strings.TrimSuffix(question.Name.String(), ".")
		reply := dnsmessage.Message{Header: dnsmessage.Header{ID: query.ID, Response: true, RecursionAvailable: true}, Questions: query.Questions}
		i.mu.Lock()
		if !slices.Contains(i.resolving, name) {
			reply.RCode = dnsmessage.RCodeNameError
			i.requests = append(i.requests, "NXDOMAIN "+name)
		} else if question.Type == dnsmessage.TypeA {
			reply.Answers = []dnsmessage.Resource{{
				Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET},
				Body:   &dnsmessage.AResource{A: netip.MustParseAddr(serverAddress).As4()},
			}}
		}
		i.mu.Unlock()
		if packed, err := reply.Pack(); err == nil {
			_, _ = conn.WriteTo(packed, client)
		}
	}
}

// newCertificate returns a new CA, and a certificate that it has signed for the hosts.
func newCertificate(t *testing.T, hosts []string) (authority string, _ tls.Certificate) {
	t.Helper()
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	from, until := time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	ca := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "CA"}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	leaf := &x509.Certificate{SerialNumber: big.NewInt(2), Subject: pkix.Name{CommonName: "server"}, NotBefore: from, NotAfter: until, DNSNames: hosts}
	sign := func(template *x509.Certificate) []byte {
		return must(x509.CreateCertificate(rand.Reader, template, ca, key.Public(), key))(t)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: sign(ca)})), tls.Certificate{Certificate: [][]byte{sign(leaf)}, PrivateKey: key}
}
