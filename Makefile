LINTER_VERSION := v2.15.0
LINTER := .tools/golangci-lint-$(LINTER_VERSION)/golangci-lint

# make drill FAULTS=200 SEED=7; without a SEED it picks one and prints it.
FAULTS ?= 100
SEED ?= 0
FUZZTIME ?= 10m
# make bench BENCH=Sync ARCHIVES=/path/to/repository
BENCH ?= .
ROUNDS ?= 5

# The tests of OpenSearch and Spark skip unless they are told where those are installed.
JAVA_PACKAGES := ./internal/feature/audiences/opensearch ./internal/feature/audiences/spark
JAVA_SERVERS := SLUICE_TEST_OPENSEARCH="$(CURDIR)/.tools/opensearch-3.5.0" SLUICE_TEST_SPARK="$(CURDIR)/.tools/spark-4.1.2"

# The packages whose tests run a second time, with Valkey in place of Redis. Its folder has it under the name redis-server too.
VALKEY_PACKAGES := ./worker/engine ./internal/core/limit ./internal/platform/connect

.PHONY: demo build dist test test-java test-valkey test-all lint bench drill fuzz setup

demo: build
	@scripts/demo

build: setup
	go build -o bin/sluice ./cmd/sluice

dist:
	@scripts/dist

test:
	@scripts/setup test
	go test $(TESTFLAGS) $(filter-out $(shell go list $(JAVA_PACKAGES)),$(shell go list ./...))

test-java:
	@scripts/setup all
	$(JAVA_SERVERS) go test $(TESTFLAGS) $(JAVA_PACKAGES)

test-valkey:
	@scripts/setup valkey
	PATH="$(CURDIR)/.tools/valkey-9.1.0/bin:$$PATH" go test $(TESTFLAGS) $(VALKEY_PACKAGES)

test-all: test test-java test-valkey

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
