// Command e2e checks an installed Task operator, and writes a JUnit report. It needs KUBECONFIG,
// WORKLOAD_IMAGE and JUNIT_FILE.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"example.com/task-operator/api/v1alpha1"
)

const checkTimeout = time.Minute

func main() {
	log.SetFlags(0)
	ctrllog.SetLogger(logr.Discard())
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	for _, name := range []string{"KUBECONFIG", "WORKLOAD_IMAGE", "JUNIT_FILE"} {
		if os.Getenv(name) == "" {
			return fmt.Errorf("%s is not set; run these checks with e2e-runner", name)
		}
	}
	api, err := connect()
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()

	report := junitSuite{Name: "tasks", Tests: len(checks), Cases: make([]junitCase, len(checks))}
	var running sync.WaitGroup
	for i, check := range checks {
		running.Go(func() {
			start := time.Now()
			f := &fixture{api: api, image: os.Getenv("WORKLOAD_IMAGE")}
			err := check.run(ctx, f)
			if err == nil {
				// What a failed check made stays in the cluster, to be looked at.
				err = f.cleanUp(ctx)
			}
			report.Cases[i] = newJUnitCase(check.name, time.Since(start), err)
		})
	}
	running.Wait()

	var failures []error
	for _, result := range report.Cases {
		if result.Failure != nil {
			failures = append(failures, fmt.Errorf("FAIL %s: %s", result.Name, result.Failure.Message))
		} else {
			log.Print("ok   ", result.Name)
		}
	}
	report.Failures = len(failures)
	return errors.Join(errors.Join(failures...), report.write(os.Getenv("JUNIT_FILE")))
}

func connect() (client.Client, error) {
	if err := v1alpha1.AddToScheme(scheme.Scheme); err != nil {
		return nil, err
	}
	rest, err := config.GetConfig()
	if err != nil {
		return nil, fmt.Errorf("reading KUBECONFIG: %w", err)
	}
	return client.New(rest, client.Options{})
}
