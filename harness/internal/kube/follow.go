package kube

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

const reopenAfter = time.Second

// Follow passes on each change after a resource version until ctx ends. From no version, and after a
// watch has broken, it begins with every object as it is then.
func Follow[T any](ctx context.Context, open func(context.Context, metav1.ListOptions) (watch.Interface, error), version string, handle func(object T, gone bool)) {
	for ; ctx.Err() == nil; version = "" {
		if changes, err := open(ctx, metav1.ListOptions{ResourceVersion: version}); err == nil {
			for change := range changes.ResultChan() {
				if object, ok := change.Object.(T); ok && change.Type != watch.Bookmark {
					handle(object, change.Type == watch.Deleted)
				}
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(reopenAfter):
		}
	}
}
