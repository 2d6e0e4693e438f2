package harness_test

import (
	"context"
	"fmt"
	"log"

	"k8s.io/client-go/kubernetes"

	"github.com/trainyard-ci/trainyard/harness"
)

// The folder examples/gotest has whole tests: plain, with Ginkgo and with e2e-framework.
func ExampleStart() {
	cluster, err := harness.Start(context.Background(), harness.Options{Source: "../examples/operator"})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = cluster.Stop() }()

	version, err := kubernetes.NewForConfigOrDie(cluster.Config).Discovery().ServerVersion()
	fmt.Println(version, err, cluster.Image("controller"))
}
