GOLANGCI_LINT  := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
CONTROLLER_GEN := sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0
CRD_REF_DOCS   := github.com/elastic/crd-ref-docs@v0.3.0
HELM_DOCS      := github.com/norwoodj/helm-docs/cmd/helm-docs@v1.14.2

# The files that `make generate` writes.
GENERATED := api/v1alpha1/zz_generated.deepcopy.go config charts/hookjet/files docs/reference/catalogue.md docs/reference/crds.md docs/reference/values.md internal/management/openapi.json go.mod go.sum consumer/go.mod consumer/go.sum

# The packages of the consumer module, which ./... does not match.
CONSUMER := github.com/hookjet/hookjet/consumer/...

IMAGE ?= hookjet:dev
ARCH  ?= amd64,arm64
FUZZTIME ?= 10m
RELEASED ?= d6dd901

CHAOS = assets=$$(hack/api-server.sh) && helm=$$(hack/tool.sh helm) && cd test/chaos && KUBEBUILDER_ASSETS=$$assets HELM=$$helm go test -tags chaos -timeout 0

.DEFAULT_GOAL := help
.PHONY: help build image test test-unit test-race test-node test-sql test-browser test-chart test-disk e2e-images e2e e2e-teams e2e-released e2e-upgrade chaos chaos-mutants chaos-order soak bench bench-go bench-compression bench-flood bench-recovery bench-backlog bench-console bench-idle bench-erase fuzz lint lint-js generate verify clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-12s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build a static bin/hookjet
	CGO_ENABLED=0 go build -o bin/hookjet ./cmd/hookjet

image: ## Build IMAGE for each ARCH into bin/linux-<arch>/hookjet.tar, with no Docker; ARGS=-push pushes it
	go run ./hack/image -image $(IMAGE) -arch $(ARCH) $(ARGS)

# go test starts the packages in the order of its arguments. The slowest come first, so that they do not run alone at the end.
test: ## Run the tests, on a real NATS and a real Kubernetes API server
	assets=$$(hack/api-server.sh) && KUBEBUILDER_ASSETS=$$assets go test ./test/e2e ./internal/dispatcher/push ./... $(CONSUMER)

# These tests mostly wait for NATS, so eight packages run at a time, and the slowest packages start first.
test-unit: ## Run the quick tests, which need no API server and start no processes
	go test -p 8 -vet=off -tags unit ./internal/control/credentials ./receiver ./test/vectors ./test/consumer/pull ./test/consumer/wire \
		$$(go list ./... | grep -v /test/) $(CONSUMER)

# The controller and the API run as child processes of the end-to-end tests. GORACE makes a race in such a process fail its test.
test-race: ## Run the concurrent code under the race detector (needs a C compiler)
	go test -race ./internal/dispatcher/... ./receiver/... $(CONSUMER) ./test/consumer/... \
		./internal/store/... ./internal/management/... ./internal/control/...
	assets=$$(hack/api-server.sh) && KUBEBUILDER_ASSETS=$$assets GORACE=halt_on_error=1 \
		go test -race -run 'TestOperator|TestTheAPI' ./test/e2e

test-node: ## Run the Node.js example and the libraries of Standard Webhooks and five providers against hookjet (needs Node.js 20 or later)
	npm ci --prefix examples/node --no-audit --no-fund
	npm ci --prefix test/e2e/node --no-audit --no-fund
	go test -tags node -run Node ./test/e2e

test-sql: ## Run the manual's SQL in an application (needs sqlite3); ARGS='-sql "psql -qAt DATABASE"' uses PostgreSQL
	go test -count=1 -tags sql -run SQL ./test/consumer $(ARGS)

test-browser: ## Test the console in headless Chromium (needs Chromium or Chrome); ARGS=-screenshots=DIR keeps pictures
	go test -count=1 -tags browser -run Browser ./test/e2e $(ARGS)

test-chart: ## Check the chart's values, the alerts and the GitHub workflows (needs helm, promtool and actionlint)
	helm=$$(hack/tool.sh helm) && promtool=$$(hack/tool.sh promtool) && HELM=$$helm PROMTOOL=$$promtool go test -count=1 -tags chart ./test/chart
	actionlint=$$(hack/tool.sh actionlint) && $$actionlint .github/workflows/*.yaml

test-disk: ## Test full disks with `hookjet dev`, and with NATS servers that use the chart's probes (Linux; needs helm, and root or user namespaces)
	helm=$$(hack/tool.sh helm) && HELM=$$helm go test -count=1 -tags disk -exec 'unshare --map-root-user --mount' -run Disk ./test/e2e

e2e-images: ## Build the three images that `make e2e` needs, and the test itself
	go run ./hack/image -arch $$(go env GOARCH)
	go run ./hack/image -arch $$(go env GOARCH) -image hookjet-probe:dev -program ./test/cluster/probe
	go run ./hack/image -arch $$(go env GOARCH) -image hookjet-nats:dev -program github.com/nats-io/nats-server/v2
	go test -c -tags cluster -o bin/cluster.test ./test/cluster

e2e: ## Test on real pods, in the current kubeconfig's disposable cluster, which must have the images from `make e2e-images`
	helm=$$(hack/tool.sh helm) && cd test/cluster && HELM=$$helm ../../bin/cluster.test -test.v -test.timeout 40m -test.run Installation $(ARGS)

e2e-teams: ## Test 300 namespaces, a backlog and a flood on real pods, in an empty cluster like that of `make e2e`
	$(MAKE) e2e ARGS="-test.run ManyTeams $(ARGS)"

e2e-released: ## Build the chart and the image of the commit RELEASED into bin/released, for `make e2e-upgrade`
	rm -rf bin/released && mkdir -p bin/released && git archive $(RELEASED) | tar -x -C bin/released
	cd bin/released && go run ./hack/image -arch $$(go env GOARCH) -image hookjet-released:dev

e2e-upgrade: ## Test a Helm upgrade from the released commit under load, in an empty cluster that also has that image
	$(MAKE) e2e ARGS="-test.run Upgrade $(ARGS)"

chaos: ## Inject seeded faults into real processes, and check the promises (Linux, as root or with user namespaces); ARGS="-runs 50 -parallel 3" for more
	$(CHAOS) -run Promises $(ARGS)

chaos-mutants: ## Show that the chaos suite detects each of eight deliberate mistakes
	$(CHAOS) -run Catches -v $(ARGS)

chaos-order: ## Check the order of 100,000 events on 5,000 keys, while dispatchers and NATS leaders are killed
	$(CHAOS) -run ManyKeys -events 100000 $(ARGS)

soak: ## Run an installation for 20 minutes with short retention, and show whether its memory and disk use stop growing
	$(CHAOS) -run '^$$' -bench Soak -benchtime 1x

bench: build ## Compare the receiver with a minimal program; ARGS="-cells ." runs every case
	go build -o bin/nats-server github.com/nats-io/nats-server/v2
	go build -o bin/bench ./test/bench
	bin/bench $(ARGS)

bench-go: ## Measure each provider, the ledger, the consumer package, HTTP delivery, and listing and replaying dead letters
	go test -p 1 -run '^$$' -bench . -benchtime 5x ./receiver/... ./test/consumer ./internal/...

bench-compression: ## Measure what JetStream's compression saves and costs for the JSON files in PAYLOADS
	go test ./test/e2e -run '^$$' -bench Compression -benchtime 1x -payloads $(abspath $(PAYLOADS))

bench-flood: ## Measure a receiver under slow clients and forged posts (Linux)
	go test -run '^$$' -bench Flood -benchtime 1x ./test/e2e

bench-recovery: ## Measure what recovery costs authentic events, and how fast a quarantine is verified again (Linux)
	go test -run '^$$' -bench 'IngestWithRecovery|QuarantineRecovery' -benchtime 1x ./test/e2e

bench-backlog: ## Measure the memory for delivering a backlog of 7 MB bodies to 20 subscriptions (Linux)
	go test -run '^$$' -bench LargeBacklog -benchtime 1x -timeout 20m ./test/e2e

bench-console: ## Measure the management API over 5 million events, and how much an open console slows down a receiver
	go test -run '^$$' -bench Console -benchtime 1x -timeout 20m ./test/e2e

bench-idle: ## Measure 200 idle namespaces with 2,000 subscriptions, and the released version beside them (Linux); ARGS="-idle-namespaces 30" for fewer
	assets=$$(hack/api-server.sh) && KUBEBUILDER_ASSETS=$$assets go test -v -run '^$$' -bench Idle -benchtime 1x -timeout 1h ./test/e2e -released $(RELEASED) $(ARGS)

bench-erase: ## Measure an erasure on a small and a large stream, on one server and on three (needs 4 GB of disk)
	go test -run '^$$' -bench 'Erase$$' -benchtime 1x -timeout 20m ./test/e2e

fuzz: ## Fuzz each parser for FUZZTIME
	@grep -ro --include='*_test.go' '^func Fuzz[A-Za-z]*' receiver internal consumer | while IFS=': ' read -r file _ name; do \
		go test -C $$(dirname $$file) -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) || exit; done

lint: ## Run go vet and golangci-lint
	go vet -tags node,browser,chaos,chart,cluster,disk,sql ./... $(CONSUMER)
	go run $(GOLANGCI_LINT) run
	cd consumer && go run $(GOLANGCI_LINT) run

lint-js: ## Check the format, lint rules and types of the JavaScript (needs Node.js 20 or later); FIX=1 formats it first
	npm ci --prefix hack/js --no-audit --no-fund
	$(if $(FIX),npm run --prefix hack/js fix)
	npm run --prefix hack/js check

generate: ## Generate the CRDs, RBAC, deep copies, kustomize bases, reference pages and OpenAPI description (needs helm)
	go run $(CONTROLLER_GEN) object crd:allowDangerousTypes=true rbac:roleName=hookjet-controller paths='./api/...;./controllers/...' \
		output:crd:dir=config/crd output:rbac:dir=charts/hookjet/files
	hack/render-config.sh
	go run ./cmd/hookjet providers --markdown >docs/reference/catalogue.md
	go run $(CRD_REF_DOCS) --source-path api --config hack/reference/crds.yaml --renderer markdown \
		--templates-dir hack/reference/crds --output-path docs/reference/crds.md --log-level warn
	go run $(HELM_DOCS) --chart-search-root charts --template-files ../hack/reference/values.md.gotmpl \
		--output-file ../../docs/reference/values.md --sort-values-order file --log-level warn
	go run ./hack/openapi internal/management/openapi.json
	go mod tidy -C consumer
	go mod tidy

verify: ## Fail if a generated file is out of date
	@before=$$(mktemp -d) && trap 'rm -rf "$$before"' EXIT && tar -cf - $(GENERATED) | tar -xf - -C "$$before" && \
		$(MAKE) generate && for path in $(GENERATED); do diff -ru "$$before/$$path" "$$path" || exit; done

clean: ## Remove what was built or downloaded
	rm -rf bin
