package engine

import (
	"context"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/trainyard-ci/trainyard/harness/internal/sys/proc"
)

// Location says where an engine is, as seen from here.
type Location struct {
	// Remote says that it is on another machine or in another container, so that its loopback is not
	// ours. An engine behind a local socket, as Docker Desktop is, forwards its ports itself.
	Remote bool
	// PrivateAddress is set if a remote engine itself listens on TCP at one private IPv4 address.
	PrivateAddress string
}

// Locate finds out where the engine is. It makes no connection.
func (e *Engine) Locate(ctx context.Context) Location { return locate(ctx, e.host) }

func locate(ctx context.Context, host string) Location {
	address, err := url.Parse(host)
	if err != nil || address.Scheme != "tcp" && address.Scheme != "ssh" || address.Hostname() == "" {
		return Location{}
	}
	name := address.Hostname()
	if address.Scheme == "ssh" {
		// The name may be one in ssh's config, as that of a local VM is.
		settings, _ := proc.Output(proc.Command(ctx, "ssh", "-G", "--", name))
		for line := range strings.Lines(settings) {
			switch key, value, _ := strings.Cut(strings.TrimSpace(line), " "); key {
			case "hostname":
				name = value
			case "proxyjump":
				return Location{Remote: true}
			}
		}
	}
	// A name with no address is one that only a proxy knows.
	theirs, _ := net.DefaultResolver.LookupIP(ctx, "ip", name)
	if slices.ContainsFunc(theirs, isOurs) {
		return Location{}
	}
	location := Location{Remote: true}
	theirs = slices.DeleteFunc(theirs, func(ip net.IP) bool { return ip.To4() == nil })
	if address.Scheme == "tcp" && len(theirs) == 1 && theirs[0].IsPrivate() {
		location.PrivateAddress = theirs[0].String()
	}
	return location
}

func isOurs(ip net.IP) bool {
	ours, _ := net.InterfaceAddrs()
	return ip.IsLoopback() || ip.IsUnspecified() || slices.ContainsFunc(ours, func(own net.Addr) bool {
		network, ok := own.(*net.IPNet)
		return ok && network.IP.Equal(ip)
	})
}
