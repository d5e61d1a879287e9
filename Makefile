export CGO_ENABLED := 0

BUILD := go build -trimpath -ldflags '-s -w'

.PHONY: build up down test lint generate clean

build: ## Put all five programs in bin/
	$(BUILD) -o bin/ ./cmd/...

up: build ## Start the default cluster
	bin/skiff up

down: build ## Stop it, keeping its data
	bin/skiff down

test: ## Unit and integration tests; needs only Go
	go test -trimpath -timeout 20m ./...

lint:
	go vet ./...
	go tool -modfile=tools/lint.mod golangci-lint run ./...

generate: ## Rewrite the generated code
	go tool -modfile=tools/buf.mod buf generate --template tools/buf.gen.yaml
	go generate ./...

clean:
	rm -rf bin
