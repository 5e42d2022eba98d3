# Arguments for demo, bench, soak, record and accuracy, such as ARGS="--help".
ARGS ?=
# For test-cluster: the image under test, and one with a shell. The nodes must have them, or be able to pull them.
IMAGE ?= drainsight:dev
BUSYBOX ?= busybox:1.37

OLDEST_KUBERNETES := 1.29.4
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)

.PHONY: help test test-oldest kind test-cluster lint audit generate demo bench soak record accuracy
.PHONY: krew krew-manifest check-tag push-image push-index push-chart

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  %-14s %s\n", $$1, $$2}' Makefile

test: ## Run every test, those against a real control plane included
	@scripts/test

test-oldest: ## Run the operator's, the chart's and the plugin's tests against the oldest supported Kubernetes
	tools="$$(KUBERNETES_VERSION=$(OLDEST_KUBERNETES) scripts/install-tools tests)" && DRAINSIGHT_TOOLS="$$tools" \
	  scripts/test --test e2e -- chart:: guard::the_chart operator:: plugin:: released::

kind: ## Make a kind cluster for test-cluster, in the file that KUBECONFIG names
	scripts/kind-cluster $(IMAGE)

test-cluster: ## Install the image in the throwaway cluster that KUBECONFIG names, and drain real containers
	@scripts/install-tools >/dev/null
	IMAGE=$(IMAGE) BUSYBOX=$(BUSYBOX) cargo test --locked --test cluster -- --test-threads=1 $(ARGS)

lint: ## Check formatting, Clippy, types and the chart
	@scripts/lint

audit: ## Check workflows, scripts, licences and advisories
	scripts/audit $(ARGS)

generate: ## Refresh crds/ and the generated reference from the Rust types, and deploy/ from the chart
	tools="$$(scripts/install-tools)" && PATH="$$tools:$$PATH" scripts/generate cargo run --quiet --

demo: ## Rehearse an upgrade of a throwaway cluster, drain and record a node, and leave it up
	@exec scripts/demo $(ARGS)

bench: ## Measure speed and memory beside jq, kube-scheduler and kubectl
	@scripts/install-tools >/dev/null
	cargo build --locked --profile dist --bin drainsight
	cargo build --locked --package bench --example bench
	@DRAINSIGHT_BIN="$${DRAINSIGHT_BIN:-$${CARGO_TARGET_DIR:-target}/dist/drainsight}" exec cargo run --quiet --package bench --example bench -- $(ARGS)

soak: ## Run hundreds of real drains with faults mixed in
	@scripts/install-tools >/dev/null
	cargo build --locked --package drainsight --bins --package soak --example soak
	@exec cargo run --quiet --package soak --example soak -- $(ARGS)

record: ## Record written cases, such as ARGS=tests/drains/my_case, and score them
	@scripts/install-tools >/dev/null
	cargo build --locked --package drainsight --bins --package record --example record
	@exec cargo run --quiet --package record --example record -- cases $(ARGS)

accuracy: ## Record fresh seeded clusters, and score them beside the kept recordings
	@scripts/install-tools >/dev/null
	cargo build --locked --package drainsight --bins --package record --example record
	@exec cargo run --quiet --package record --example record -- accuracy $(ARGS)

krew: ## Build the kubectl plugin's archive and krew manifest in dist/
	@program="$$(scripts/build-plugin)" && archive="$$(scripts/plugin-archive "$$program" dist)" && \
	  $(MAKE) --silent krew-manifest && echo "kubectl krew install --manifest=dist/drainsight.yaml --archive=$$archive"

# The steps of a release. REGISTRY is where it goes, such as registry.example.com/team.

RELEASED_IMAGE = $(or $(REGISTRY),$(error set REGISTRY))/drainsight

check-tag:
	@test "$$TAG" = v$(VERSION) || { echo "The tag is $$TAG, but Cargo.toml has version $(VERSION)." >&2; exit 1; }

krew-manifest:
	scripts/krew-manifest $(VERSION) dist

push-image:
	docker build --platform linux/$(ARCH) --tag $(RELEASED_IMAGE):$(VERSION)-$(ARCH) .
	docker push $(RELEASED_IMAGE):$(VERSION)-$(ARCH)

# Joins the two images under one tag, and prints its digest.
push-index:
	docker buildx imagetools create --tag $(RELEASED_IMAGE):$(VERSION) $(addprefix $(RELEASED_IMAGE):$(VERSION)-,amd64 arm64) >&2
	docker buildx imagetools inspect $(RELEASED_IMAGE):$(VERSION) --format '{{json .Manifest}}' | jq --exit-status --raw-output .digest

push-chart:
	tools="$$(scripts/install-tools)" && PATH="$$tools:$$PATH" && scripts/package-chart $(RELEASED_IMAGE) dist && \
	  helm push $(ARGS) dist/drainsight-$(VERSION).tgz oci://$(REGISTRY)/charts
