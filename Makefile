# Arguments for bench, soak, record and accuracy, such as ARGS="--help".
ARGS ?=
# End-to-end tests that run at once. Each has a control plane of its own, of about 600 MiB.
E2E_JOBS ?= 3

.PHONY: help test lint generate demo bench soak record accuracy krew

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / {printf "  %-10s %s\n", $$1, $$2}' Makefile

test: ## Run every test, those against a real control plane included
	@scripts/install-tools prometheus >/dev/null
	@scripts/install-ansible
	RUST_TEST_THREADS=$(E2E_JOBS) cargo test --locked --no-fail-fast

lint: ## Check formatting, Clippy and the chart
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	tools="$$(scripts/install-tools)" && PATH="$$tools:$$PATH" helm lint --strict charts/drainsight

generate: ## Refresh crds/ from the Rust types, and deploy/ from the chart
	tools="$$(scripts/install-tools)" && PATH="$$tools:$$PATH" scripts/generate cargo run --quiet --

demo: ## Preview, drain and record a node of a throwaway cluster, and leave it up
	@scripts/install-tools >/dev/null
	cargo build --locked --bins --example demo
	@exec cargo run --quiet --example demo

bench: ## Measure speed and memory beside jq, kube-scheduler and kubectl
	@scripts/install-tools >/dev/null
	cargo build --locked --release --bins --example bench
	@exec cargo run --quiet --release --example bench -- $(ARGS)

soak: ## Run hundreds of real drains with faults mixed in
	@scripts/install-tools >/dev/null
	cargo build --locked --bins --example soak
	@exec cargo run --quiet --example soak -- $(ARGS)

record: ## Record written cases, such as ARGS=tests/drains/my_case, and score them
	@scripts/install-tools >/dev/null
	cargo build --locked --bin drainsight --example record
	@exec cargo run --quiet --example record -- cases $(ARGS)

accuracy: ## Record fresh seeded clusters, and score them beside the kept recordings
	@scripts/install-tools >/dev/null
	cargo build --locked --bin drainsight --example record
	@exec cargo run --quiet --example record -- accuracy $(ARGS)

krew: ## Build the kubectl plugin's archive and krew manifest in dist/
	cargo build --locked --release --bin kubectl-drainsight
	@scripts/krew-archive "$${CARGO_TARGET_DIR:-target}/release/kubectl-drainsight" dist
