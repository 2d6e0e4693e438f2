package cluster

import (
	"cmp"
	"net"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/trainyard-ci/trainyard/harness/internal/sys/engine"
)

// engineChoosesPort is Kind's value for that. Otherwise Kind looks for a free port on our own machine.
const engineChoosesPort = -1

// publishAPIServer makes the API server on a remote engine reachable from here, and reports whether
// it chose the address. That is only ever the private one at which the engine already listens. The
// user's own address stands, unless it is 0.0.0.0. A port alone is one that the user forwards.
func publishAPIServer(networking *v1alpha4.Networking, location engine.Location) (chosen bool) {
	asked := net.ParseIP(networking.APIServerAddress)
	if !location.Remote || networking.APIServerPort > 0 && !asked.IsUnspecified() {
		return false
	}
	networking.APIServerPort = cmp.Or(networking.APIServerPort, engineChoosesPort)
	if location.PrivateAddress == "" || asked != nil && !asked.IsUnspecified() {
		return false
	}
	networking.APIServerAddress = location.PrivateAddress
	return true
}
