TARPIT := target/release/tarpit
VENV := target/venv

.PHONY: reports retrain test fuzz bench lint build setup venv

reports: build
	$(TARPIT) reproduce -o reports

# Trains the networks of the reports again, and builds them in.
retrain: build
	$(TARPIT) reproduce --retrain -o target/retrained
	cp target/retrained/trained/*.toml data/models/trained/
	cp target/retrained/training.csv data/
	$(MAKE) reports

test: setup
	@scripts/install parallel
	cargo test --locked

# `make fuzz FOR=60 ONLY=onnx` runs one target for a minute.
FOR := 600
fuzz: setup
	@command -v c++ >/dev/null || scripts/install g++
	fuzz/run $(FOR) $(ONLY)

# `make bench ONLY=peers` runs one group.
bench: build venv
	@$(VENV)/bin/python -B -m benches --tarpit $(TARPIT) $(ONLY)

lint: venv
	$(VENV)/bin/ruff check --config benches/pyproject.toml .
	$(VENV)/bin/ruff format --check --config benches/pyproject.toml .
	$(VENV)/bin/mypy --strict --config-file benches/pyproject.toml .

build: setup
	cargo build --release --locked

setup:
	@command -v cc >/dev/null || scripts/install gcc
	@scripts/install m4

venv:
	@scripts/venv $(VENV) benches/requirements.txt
