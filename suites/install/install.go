// Package install tests the ways in which users install, upgrade and remove Trainer.
package install

import (
	. "github.com/onsi/ginkgo/v2"

	"github.com/trainyard-ci/trainyard/harness/testenv"
)

// Suite needs the image "tiny", the cluster "install", which it empties, and the components below
// under its installs. Its params "leftBy.helm" and "leftBy.kustomize" list what an uninstall may leave.
var Suite = testenv.Suite{Name: "install", Specs: specs, Params: []string{"leftBy.helm", "leftBy.kustomize"}}

// The config's components.
const (
	trainerComponent  = "trainer"
	runtimesComponent = "runtimes"
	jobSetComponent   = "jobset"
)

const (
	kustomize = "kustomize"
	helm      = "helm"

	trainerNamespace = "kubeflow-system"
	jobSetNamespace  = "jobset-system"
)

// The assertions that released versions are known to break.
const (
	leasesNamespaced = "leases-namespaced"
	adoptsCRDs       = "adopts-crds"
	keepsCertificate = "keeps-certificate"
	keepsSelector    = "keeps-selector"
)

func specs() {
	for _, method := range []string{kustomize, helm} {
		describe := func(text, label string, body func(*scenario)) {
			Describe("by "+method+", "+text, Serial, Ordered, ContinueOnFailure, Label("method:"+method, "scenario:"+label), func() {
				body(&scenario{method: method})
			})
		}
		describe("with the bundled JobSet,", "bundled", bundledSpecs)
		describe("beside a JobSet that was there,", "separate", separateSpecs)
		describe("from an earlier release,", "earlier", earlierSpecs)
	}
}
