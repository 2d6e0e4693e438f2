package harness

import (
	"context"

	"sigs.k8s.io/e2e-framework/klient"
	"sigs.k8s.io/e2e-framework/pkg/env"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
)

type clusterKey struct{}

// Setup is [Start] for e2e-framework. It points the environment's client and kubeconfig at the cluster.
func Setup(options Options) env.Func {
	return func(ctx context.Context, environment *envconf.Config) (context.Context, error) {
		cluster, err := Start(ctx, options)
		if err != nil {
			return ctx, err
		}
		ctx = context.WithValue(ctx, clusterKey{}, cluster)
		client, err := klient.New(cluster.Config)
		if err == nil {
			environment.WithKubeconfigFile(cluster.Kubeconfig).WithClient(client)
		}
		return ctx, err
	}
}

// Finish stops the cluster of [Setup], if there is one.
func Finish() env.Func {
	return func(ctx context.Context, _ *envconf.Config) (context.Context, error) {
		return ctx, FromContext(ctx).Stop()
	}
}

// FromContext returns the cluster that [Setup] put into e2e-framework's context, or nil.
func FromContext(ctx context.Context) *Cluster {
	cluster, _ := ctx.Value(clusterKey{}).(*Cluster)
	return cluster
}
