// Package debugger forwards ports of this machine's loopback address to Delve in a cluster's pods.
package debugger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/delve"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
)

// ErrPortTaken is in the chain of the error for a port that cannot be opened.
var ErrPortTaken = errors.New("cannot listen")

// Forwarder has a port for each workload under Delve. Each connection goes to the pod that the workload
// has then, so a port outlasts rollouts.
type Forwarder struct {
	// FirstPort is followed by the next for each further workload. With 0 any free ones are taken.
	FirstPort int
	// Note tells of a port, or of a connection that failed.
	Note func(format string, args ...any)

	listeners map[workload]net.Listener
	serving   sync.WaitGroup
}

type workload struct{ kubeconfig, namespace, name string }

// Attach opens a port for each of the clusters' workloads that has none yet. They work until ctx ends or Close is called.
func (f *Forwarder) Attach(ctx context.Context, kubeconfigs []string) error {
	var all []workload
	for _, kubeconfig := range kubeconfigs {
		_, pods, err := workload{kubeconfig: kubeconfig}.pods(ctx)
		if err != nil {
			return fault.Machine("finding the pods under Delve: %w", err)
		}
		for _, pod := range pods {
			if w := (workload{kubeconfig, pod.Namespace, pod.Labels[delve.PodLabel]}); !slices.Contains(all, w) {
				all = append(all, w)
			}
		}
	}
	if len(all) == 0 {
		return fault.Usage("--debug has nothing to debug: no container of a Deployment, StatefulSet or DaemonSet starts the program itself").
			WithFix("If a script starts the controller, add a patch to the config that makes the controller the container's command.")
	}
	if f.listeners == nil {
		f.listeners = map[workload]net.Listener{}
	}
	for _, w := range all {
		if f.listeners[w] == nil {
			if err := f.listen(ctx, w); err != nil {
				return err
			}
		}
		f.Note("debug %s/%s with: dlv connect %s", w.namespace, w.name, f.listeners[w].Addr())
	}
	return nil
}

func (f *Forwarder) listen(ctx context.Context, w workload) error {
	port := f.FirstPort
	if port > 0 {
		port += len(f.listeners)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return fault.Usage("%w for the debugger: %w", ErrPortTaken, err).WithFix("Choose another port with --debug-port.")
	}
	f.listeners[w] = listener
	ctx, cancel := context.WithCancel(ctx)
	f.serving.Go(func() {
		defer cancel()
		for {
			local, err := listener.Accept()
			if err != nil {
				return
			}
			f.serving.Go(func() {
				defer func() { _ = local.Close() }()
				if err := w.forward(ctx, local); err != nil && ctx.Err() == nil {
					f.Note("cannot reach Delve in %s/%s: %v", w.namespace, w.name, err)
				}
			})
		}
	})
	return nil
}

// Close closes the ports and their connections.
func (f *Forwarder) Close() {
	for _, listener := range f.listeners {
		_ = listener.Close()
	}
	f.serving.Wait()
}

// pods returns those that run, of the workload or, if it has no name, of any. The kubeconfig is read
// anew, since the cluster may have been recreated.
func (w workload) pods(ctx context.Context) (*kube.Client, []corev1.Pod, error) {
	c, err := kube.Connect(w.kubeconfig)
	if err != nil {
		return nil, nil, err
	}
	list, err := c.Typed.CoreV1().Pods(w.namespace).List(ctx, metav1.ListOptions{LabelSelector: delve.PodLabel})
	if err != nil {
		return nil, nil, err
	}
	return c, slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool {
		return pod.DeletionTimestamp != nil || pod.Status.Phase != corev1.PodRunning || w.name != "" && pod.Labels[delve.PodLabel] != w.name
	}), nil
}

// forward speaks the protocol itself, since client-go's forwarder keeps to one pod and opens its own port.
func (w workload) forward(ctx context.Context, local net.Conn) error {
	c, pods, err := w.pods(ctx)
	if err != nil || len(pods) == 0 {
		return cmp.Or(err, errors.New("none of its pods is running"))
	}
	transport, upgrader, err := spdy.RoundTripperFor(c.REST)
	if err != nil {
		return err
	}
	address := c.Typed.CoreV1().RESTClient().Post().Namespace(w.namespace).Resource("pods").Name(pods[0].Name).SubResource("portforward").URL()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), nil)
	if err != nil {
		return err
	}
	connection, _, err := spdy.NegotiateStreaming(upgrader, &http.Client{Transport: transport}, request, portforward.PortForwardProtocolV1Name)
	if err != nil {
		return err
	}
	hangUp := func() { _ = connection.Close() }
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()

	var streams []io.ReadWriteCloser
	for _, kind := range []string{corev1.StreamTypeError, corev1.StreamTypeData} {
		headers := http.Header{}
		headers.Set(corev1.StreamType, kind)
		headers.Set(corev1.PortHeader, fmt.Sprint(delve.Port))
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		stream, err := connection.CreateStream(headers)
		if err != nil {
			return err
		}
		streams = append(streams, stream)
	}
	failures, data := streams[0], streams[1]
	go func() {
		_, _ = io.Copy(data, local)
		_ = data.Close()
	}()
	if received, _ := io.Copy(local, data); received > 0 {
		return nil
	}
	if failure, _ := io.ReadAll(failures); len(failure) > 0 {
		return errors.New(string(failure))
	}
	return nil
}
