export CGO_ENABLED := 0

BUILD := go build -trimpath -ldflags '-s -w'

.PHONY: soak bench build dist typecheck up down test test-walkthroughs test-browser test-containerd test-compose test-hosts test-install lint generate clean

build: ## Put all five programs in bin/
	$(BUILD) -o bin/ ./cmd/...

PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

dist: ## Put a release archive for each platform, and their checksums, in dist/
	BUILD="$(BUILD)" tools/dist.sh $(PLATFORMS)

typecheck: ## Check, without building them, that the programs compile for each platform
	go run -trimpath ./tools/typecheck '$(PLATFORMS)' ./cmd/... ./skifftest

up: build ## Start the default cluster
	bin/skiff up

down: build ## Stop it, keeping its data
	bin/skiff down

test: ## Unit and integration tests; needs only Go
	go test -trimpath -timeout 30m ./...
	go test -C examples/operator -trimpath ./...

soak: build ## Every chaos scenario on twenty seeds, 1,000 random faults, and 30 minutes of churn
	SKIFF_BIN=$(CURDIR)/bin go test -trimpath -tags soak -count 1 -timeout 0 -v -run Soak ./test/chaos $(SOAK)

test-walkthroughs: build ## Everyday kubectl and Helm work; needs kubectl 1.34, Helm 4 and jq
	test/with-cluster.sh test/walkthroughs/run

test-containerd: build ## Real pods on three real nodes; needs root, and what docs/containerd.md lists
	go test -trimpath -tags containerd -c -o bin/containerd.test ./test/containerd
	cd test/containerd && SKIFF_BIN=../../bin ./sealed.sh ../../bin/containerd.test -test.v -test.timeout 30m -test.run '$(RUN)' -test.bench '$(BENCH)' -test.benchtime 5x

test-browser: ## Drive the dashboard; needs Chromium or Chrome
	go test -trimpath -tags browser ./test/browser

test-compose: ## Break the cluster of docker-compose.yaml; needs Docker
	go test -trimpath -tags compose -c -o bin/compose.test ./test/compose
	cd test/compose && ./with-docker.sh ../../bin/compose.test -test.v -test.timeout 30m

test-hosts: build ## Spread a cluster over network namespaces, and cut it apart; needs root, ip and nft
	SKIFF_BIN=$(CURDIR)/bin go test -trimpath -tags hosts -count 1 -v ./test/hosts

test-install: ## Install from an archive and from a fresh clone, and run the README's first experiment on each
	GOFLAGS="$$(go env GOFLAGS) -trimpath" go test -tags install -count 1 -timeout 30m -v ./test/install

BENCHES := scenarios wide lease breadth scale nodeloss dashboard report
SCENARIOS ?= boot heal writes burst spread kill freeze store-kill
RESULTS ?= bin/bench.jsonl
YARDSTICK = go run -trimpath ./test/bench/yardstick -against $(if $(PEER_BIN),peer$(comma))skiff -save $(RESULTS) $(YARDSTICK_FLAGS)
BENCHMARK = SKIFF_BIN=$(CURDIR)/bin go test -trimpath -run '^$$' -timeout 30m
comma := ,

.PHONY: $(BENCHES:%=bench-%)

bench: ## Every figure of docs/performance.md that needs no root; with PEER_BIN set, beside upstream Kubernetes
	rm -f $(RESULTS)
	$(MAKE) --jobs 1 --keep-going $(BENCHES:%=bench-%)

bench-scenarios: build ## The yardstick's SCENARIOS
	$(YARDSTICK) $(SCENARIOS)

bench-wide: build ## 10,000 pods on 1,000 nodes
	$(YARDSTICK) wide

bench-lease: build ## Takeovers, with the peer's lease cut to 2 s
	$(YARDSTICK) -peer-lease 2s kill freeze

bench-breadth: build ## The rest of the product at two sizes, or some BREADTH groups; needs kubectl and Helm
	$(YARDSTICK) breadth $(BREADTH)

bench-scale: build ## 100,000 pods on 5,000 nodes
	$(BENCHMARK) -bench Scale -benchtime 1x ./test/bench

bench-nodeloss: build ## A killed nodelet's pods, until Ready elsewhere
	$(BENCHMARK) -bench NodeLoss -benchtime 1x ./test/bench

bench-dashboard: build ## What an open dashboard costs, and how it keeps up; needs Chromium or Chrome
	$(BENCHMARK) -tags browser -bench Dashboard -benchtime 6x ./test/bench
	$(BENCHMARK) -tags browser -bench Rollout -benchtime 1x ./test/browser

bench-report: ## The yardstick's RESULTS as Markdown; with PEER_BIN set, the chart too
	$(YARDSTICK) $(if $(PEER_BIN),-chart docs/images/leads.svg) report $(RESULTS)

LINT = $(shell go tool -modfile=tools/lint.mod -n golangci-lint)

lint:
	go vet -tags browser,compose,containerd,hosts,install,soak ./...
	$(LINT) run ./...
	cd examples/operator && go vet ./... && $(LINT) run ./...

generate: ## Rewrite the generated code
	go tool -modfile=tools/buf.mod buf generate --template tools/buf.gen.yaml
	go generate ./...

clean:
	rm -rf bin dist
