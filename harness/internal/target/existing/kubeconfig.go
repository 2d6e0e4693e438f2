package existing

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/manifest"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
	"github.com/trainyard-ci/trainyard/harness/internal/target"
	"github.com/trainyard-ci/trainyard/harness/internal/target/kind/cluster"
	"github.com/trainyard-ci/trainyard/harness/internal/tenancy"
)

// connection leads to the cluster that --kubeconfig names.
type connection struct {
	// name is the file's current context.
	name string
	// kubeconfig is our copy of that context alone. A suite cannot write the user's file through it,
	// and a switch of context in that file cannot send the rest of the run elsewhere.
	kubeconfig string
	client     *kube.Client
}

// connect does not contact the cluster. Close the result.
func connect(file string) (*connection, error) {
	loaded, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: file}).Load()
	if err == nil {
		err = clientcmdapi.MinifyConfig(loaded)
	}
	if err != nil {
		return nil, fault.Usage("--kubeconfig %s: %w", file, err)
	}
	dir, err := os.MkdirTemp("", "e2e-kubeconfig-")
	if err != nil {
		return nil, err
	}
	c := &connection{name: loaded.CurrentContext, kubeconfig: filepath.Join(dir, "config")}
	if err := clientcmd.WriteToFile(*loaded, c.kubeconfig); err != nil {
		return nil, errors.Join(err, c.close())
	}
	if c.client, err = kube.Connect(c.kubeconfig); err != nil {
		return nil, errors.Join(fault.Usage("--kubeconfig %s: %w", file, errors.Unwrap(err)), c.close())
	}
	return c, nil
}

func (c *connection) close() error { return os.RemoveAll(filepath.Dir(c.kubeconfig)) }

// podNodes returns the nodes that take pods, and their one architecture.
func (c *connection) podNodes(ctx context.Context) (names []string, arch string, err error) {
	list, err := c.client.Typed.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, "", fault.Machine("list the nodes of cluster %s: %w", c.name, err)
	}
	platforms := map[string][]string{}
	for _, node := range list.Items {
		if info := node.Status.NodeInfo; cluster.TakesPods(node) {
			platform := info.OperatingSystem + "/" + info.Architecture
			names, arch, platforms[platform] = append(names, node.Name), info.Architecture, append(platforms[platform], node.Name)
		}
	}
	if len(names) == 0 {
		return nil, "", fault.Machine("no node of cluster %s is schedulable: each is cordoned or tainted", c.name)
	}
	if len(platforms["linux/"+arch]) == len(names) {
		return names, arch, nil
	}
	var lines []string
	for _, platform := range slices.Sorted(maps.Keys(platforms)) {
		lines = append(lines, platform+": "+strings.Join(platforms[platform], ", "))
	}
	return nil, "", fault.Usage("the nodes of cluster %s are not all Linux on one architecture, and a run builds images for only one platform", c.name).
		WithEvidence(report.ShortList(lines)).WithFix("Taint or cordon the nodes of the other platforms, or use another cluster.")
}

func (c *connection) beginSession(ctx context.Context, timeouts config.Timeouts, drafts []*manifest.Set) (session *tenancy.Session, err error) {
	err = target.AwaitLock(ctx, timeouts, c.name, func(ctx context.Context) error {
		session, err = tenancy.Begin(ctx, c.client, drafts)
		return err
	})
	return session, err
}
