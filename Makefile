TARPIT := target/release/tarpit
VENV := target/venv
PYTHON_VENV := target/venv-python
FRAMEWORKS_VENV := target/venv-frameworks

# The extension is built for Python's stable ABI, so it needs no interpreter and links to none.
export PYO3_NO_PYTHON := 1
export PYO3_BUILD_EXTENSION_MODULE := 1

.PHONY: reports retrain test test-python test-frameworks test-install test-wheel fuzz bench lint build extension setup venv

reports: build
	$(TARPIT) reproduce -o reports

# Trains the networks of the reports again, and builds them in.
retrain: build
	$(TARPIT) reproduce --retrain -o target/retrained
	cp target/retrained/learned/*[a-z]-[0-9].* data/models/learned/
	cp target/retrained/learning.csv target/retrained/progress.csv data/
	$(MAKE) reports

# With `--workspace` everywhere, the tests and the extension share one build of the library.
test: test-python
	@scripts/install parallel
	cargo test --locked --workspace

test-python: extension
	@scripts/venv $(PYTHON_VENV) python/requirements.txt
	PYTHONPATH=target/debug/python $(PYTHON_VENV)/bin/pytest python/tests --ignore python/tests/frameworks

# PyTorch and Keras take some 5 GB.
test-frameworks: extension
	@scripts/venv $(FRAMEWORKS_VENV) python/tests/frameworks/requirements.txt
	PYTHONPATH=target/debug/python $(FRAMEWORKS_VENV)/bin/pytest python/tests/frameworks

test-install: setup
	scripts/test-install

test-wheel: setup
	scripts/test-install quick

extension: setup
	cargo build --locked --workspace --lib --bins --tests
	@scripts/stage-package target/debug

# `make fuzz FOR=60 ONLY=onnx` runs one target for a minute.
FOR := 600
fuzz: setup
	@command -v c++ >/dev/null || scripts/install g++
	fuzz/run $(FOR) $(ONLY)

# `make bench ONLY=peers` runs one group, and `make bench ISA=avx2` does without AVX-512.
bench: setup venv
	@scripts/venv $(FRAMEWORKS_VENV) python/tests/frameworks/requirements.txt
	cargo build --release --locked --workspace
	@scripts/stage-package target/release
	@$(VENV)/bin/python -B -m benches --tarpit $(TARPIT) $(ISA:%=--%) $(NETWORKS:%=--network %) $(ONLY)

lint: venv
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy

build: setup
	cargo build --release --locked

setup:
	@command -v cc >/dev/null || scripts/install gcc
	@scripts/install m4

venv:
	@scripts/venv $(VENV) benches/requirements.txt
