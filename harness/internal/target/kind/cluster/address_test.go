package cluster

import (
	"testing"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
)

func TestWhereTheAPIServerIsPublished(t *testing.T) {
	t.Parallel()
	type endpoint struct {
		address string
		port    int32
	}
	private := engine.Location{Remote: true, PrivateAddress: "10.0.0.7"}
	for name, c := range map[string]struct {
		location    engine.Location
		asked, want endpoint
	}{
		"a local engine":     {engine.Location{}, endpoint{}, endpoint{}},
		"a private address":  {private, endpoint{}, endpoint{"10.0.0.7", -1}},
		"every address":      {private, endpoint{"0.0.0.0", 6443}, endpoint{"10.0.0.7", 6443}},
		"loopback, as asked": {private, endpoint{"127.0.0.1", 0}, endpoint{"127.0.0.1", -1}},
		"a forwarded port":   {private, endpoint{"", 6443}, endpoint{"", 6443}},
		"the user's address": {engine.Location{Remote: true}, endpoint{"203.0.113.7", 0}, endpoint{"203.0.113.7", -1}},
	} {
		networking := v1alpha4.Networking{APIServerAddress: c.asked.address, APIServerPort: c.asked.port}
		publishAPIServer(&networking, c.location)
		if got := (endpoint{networking.APIServerAddress, networking.APIServerPort}); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
