LINTER_VERSION := v2.15.0
LINTER := .tools/golangci-lint-$(LINTER_VERSION)/golangci-lint

# make drill FAULTS=200 SEED=7; without a SEED it picks one and prints it.
FAULTS ?= 100
SEED ?= 0
FUZZTIME ?= 10m
# make bench BENCH=Sync ARCHIVES=/path/to/repository
BENCH ?= .
ROUNDS ?= 5

# Every test is in exactly one of two tiers. `make test-slow` runs the packages that are listed here, and the tests of other
# packages whose names begin with TestSlow. `make test` runs all the rest.
# These need Java, MariaDB or replication:
SLOW_PACKAGES := $(addprefix ./internal/feature/,audiences/opensearch audiences/spark audiences/mysql pipelines/pipeline) ./internal/testbed
# These run the whole program:
SLOW_PACKAGES += ./internal/e2e ./internal/drill ./internal/bench ./examples/... ./dashboards
OTHER_PACKAGES = $(filter-out $(shell go list $(SLOW_PACKAGES)),$(shell go list ./...))
SLOW_TESTS := ^TestSlow
# `make lint` runs go vet.
GO_TEST = go test -vet=off -timeout 20m $(TESTFLAGS)

# The tests of OpenSearch and Spark skip unless they are told where those are installed.
JAVA_SERVERS := SLUICE_TEST_OPENSEARCH="$(CURDIR)/.tools/opensearch-3.5.0" SLUICE_TEST_SPARK="$(CURDIR)/.tools/spark-4.1.2"

# The packages whose tests run a second time, with Valkey in place of Redis. Its folder has it under the name redis-server too.
VALKEY_PACKAGES := ./worker/engine ./internal/core/limit ./internal/platform/connect

.PHONY: demo build dist test test-slow test-valkey test-all lint bench drill fuzz setup

demo: build
	@scripts/demo

build: setup
	go build -o bin/sluice ./cmd/sluice

dist:
	@scripts/dist

# Tests often wait, so more packages run at once than a small machine has cores.
test:
	@scripts/setup test
	@$(GO_TEST) -p 4 -skip '$(SLOW_TESTS)' $(OTHER_PACKAGES)

test-slow:
	@scripts/setup all
	@$(GO_TEST) -run '$(SLOW_TESTS)' $(OTHER_PACKAGES)
	$(JAVA_SERVERS) $(GO_TEST) $(SLOW_PACKAGES)

test-valkey:
	@scripts/setup valkey
	PATH="$(CURDIR)/.tools/valkey-9.1.0/bin:$$PATH" $(GO_TEST) $(VALKEY_PACKAGES)

test-all: test test-slow test-valkey

lint: $(LINTER)
	go build ./...
	go vet ./...
	$(LINTER) run ./...

bench: setup
	go test ./internal/bench -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 0 -args -rounds=$(ROUNDS) -archives='$(abspath $(ARCHIVES))'

drill: setup
	go test ./internal/drill -count=1 -timeout=0 -v -args -faults=$(FAULTS) -seed=$(SEED)

fuzz: setup
	@grep -rHo --include='*_test.go' '^func Fuzz[A-Za-z]*' . | while IFS=': ' read -r file _ target; do \
		go test "$$(dirname "$$file")" -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -timeout 0 || exit 1; \
	done

setup:
	@scripts/setup

$(LINTER):
	GOBIN="$(CURDIR)/$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINTER_VERSION)
