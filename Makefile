GO ?= go

.PHONY: build dist test lint crash fuzz bench page page-check

build:
	CGO_ENABLED=0 $(GO) build -buildvcs=true -o bin/agrun ./cmd/agrun

# Archives for Linux, macOS and Windows. For example: make dist TARGETS=linux/arm64
dist:
	bash .ci/dist $(TARGETS)

# The race detector needs a C compiler. agrun itself does not.
RACE := $(if $(shell command -v $$($(GO) env CC)),-race)

test:
	$(GO) test $(RACE) -timeout 60m ./...

lint:
	golangci-lint run ./...
	cd bench && golangci-lint run ./...

# The whole crash matrix. `make test` runs a seeded share of it.
crash:
	$(GO) test ./cmd/agrun -run CrashMatrix -timeout 60m -v -kills 1000

# Each fuzz target in turn. `make test` runs only their seeds.
FUZZTIME ?= 30s
fuzz:
	git grep '^func Fuzz' -- '*_test.go' | sed 's|/[^/]*:func | |; s|(.*||' | while read -r package target; do \
		echo "$$package $$target"; $(GO) test ./$$package -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x || exit; \
	done

# For example: make bench BENCH='-large engine command'
bench:
	cd bench && $(GO) run . $(BENCH)

# The web page's bundle is committed. These need Node.
page:
	cd internal/page && npm ci --ignore-scripts && npx tsc && npm run build

page-check:
	cd internal/page && npm ci --ignore-scripts && npm run check
