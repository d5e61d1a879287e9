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

soak: build ## Every chaos scenario on twenty seeds, and 1,000 random faults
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

SCENARIOS ?= boot heal writes burst spread kill freeze store-kill

bench: build ## Measure skiff; with PEER_BIN set, beside upstream Kubernetes
	go run -trimpath ./test/bench/yardstick -against $(if $(PEER_BIN),peer$(comma))skiff $(SCENARIOS)
	SKIFF_BIN=$(CURDIR)/bin go test -trimpath -run '^$$' -bench NodeLoss -benchtime 1x ./test/bench

comma := ,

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
