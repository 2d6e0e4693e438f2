# The runner compiles operators with these settings. Using them here too shares Go's build cache.
export CGO_ENABLED := 0
export GOFLAGS := $(shell go env GOFLAGS) -trimpath '-gcflags=all=-dwarf=false -l' '-gcflags=std=-dwarf=false' '-gcflags=work=-dwarf=false'
# Compressing layers is the runner's only hot loop.
GOFLAGS += -gcflags=github.com/klauspost/compress/...=-dwarf=false

RUNNER := bin/e2e-runner
# go vet is part of make lint.
GO_TEST := E2E_OFFLINE=1 go test -count=1 -vet=off -ldflags='-s -w'
# This repository is no operator's, so a run here names its profile, unless the user names the config or the code.
CHOSEN = $(filter --profile% --config% --source%,$(ARGS))$(E2E_PROFILE)$(E2E_CONFIG)$(E2E_SOURCE)
# The example has one suite, so a second soak has suites that run side by side.
SIDE_BY_SIDE := -source= -kept=5 -new=3 -- jax pytorch managedby --profile=trainer

.PHONY: e2e e2e-all test lint bench soak cherry-pick release build engine offline-tools test-tools

e2e: build engine ## Test Kubeflow Trainer on a new cluster. ARGS go to e2e-runner run.
	@scripts/ensure-offline-tools.sh --if-offline $(ARGS)
	$(RUNNER) run $(if $(CHOSEN),,--profile trainer) $(ARGS)

# test-tools puts there what the machine lacks.
test e2e-all lint: export PATH := $(CURDIR)/bin/tools:$(PATH)

# The race detector needs cgo, which the programs that tests build must not get. ./test comes first, since it takes longest.
test: test-tools ## Run the project's own tests, those on a real engine and cluster included.
	CGO_ENABLED=1 $(GO_TEST) -short -race -exec 'env CGO_ENABLED=0 GORACE=atexit_sleep_ms=0' ./harness/... ./suites/...
	go -C examples/operator test -vet=off ./...
	$(GO_TEST) -p 2 -parallel 4 -timeout 40m ./test ./...

e2e-all: build test-tools ## Run all that is too slow for CI.
	E2E_OFFLINE=1 scripts/e2e-all.sh
	$(GO_TEST) -p 1 -timeout 120m -tags long ./...

lint:
	scripts/lint.sh

bench: build engine offline-tools ## Compare with kind load. ARGS go to the benchmark.
	E2E_OFFLINE=1 go run ./harness/hack/bench $(ARGS)

soak: build engine offline-tools ## Run again and again, and fail on a flake or if anything piles up. ARGS go to harness/hack/soak.
	E2E_OFFLINE=1 go run ./harness/hack/soak $(ARGS)
	$(if $(ARGS),,E2E_OFFLINE=1 go run ./harness/hack/soak $(SIDE_BY_SIDE))

cherry-pick: build engine ## Validate REV on each branch in ONTO.
	@scripts/ensure-offline-tools.sh --if-offline $(ARGS)
	set -f; $(RUNNER) cherry-pick $$(printf -- '--onto=%s ' $$ONTO) $(ARGS) -- $$REV

release: ## Write archives and their checksums to bin/release. TARGETS, such as linux/amd64, narrows them.
	scripts/release.sh bin/release $(TARGETS)

# At the default GOGC, the compiler spends a fifth of its time collecting garbage. A first build on two
# cores is a tenth quicker if each compiler has one thread.
ONE_THREAD = $(if $(wildcard $(RUNNER)),,$(filter 2,$(shell getconf _NPROCESSORS_ONLN)))
build:
	GOGC=400 $(if $(ONE_THREAD),GOMAXPROCS=1 GOFLAGS="-p=2 $$GOFLAGS") go build -ldflags='-s -w' -o $(RUNNER) ./cmd/e2e-runner

engine:
	@scripts/ensure-engine.sh

offline-tools:
	@scripts/ensure-offline-tools.sh

test-tools: engine
	@scripts/ensure-test-tools.sh
