package cluster

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
)

func TestTheAdviceForAnAPIServerOutOfReach(t *testing.T) {
	t.Parallel()
	request := func(err error) error { return &url.Error{Op: "Get", URL: "https://10.0.0.7:6443/version", Err: err} }
	proxy := &url.URL{Host: "proxy"}
	for name, c := range map[string]struct {
		err   error
		proxy *url.URL
		want  string
	}{
		"no connection":        {request(&net.OpError{Op: "dial"}), nil, "--network host"},
		"a proxy that refuses": {request(errors.New("Forbidden")), proxy, "Add 10.0.0.7"},
		"a server that closes": {request(io.EOF), nil, ""},
		"an answer":            {nil, proxy, ""},
	} {
		if got := reachFix(c.err, http.ProxyURL(c.proxy)); !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
