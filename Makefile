PYTHON ?= python3
PARAMS ?= params/*.y*ml
OUT ?= reports

BIN := .venv/bin
ENV := .venv/installed
STUDIES := overruns cargo aadhaar counts imbalanced
PYTHONS := 3.11 3.12 3.13 3.14
PLATFORMS := x86_64-manylinux_2_28 aarch64-manylinux_2_28 aarch64-apple-darwin x86_64-pc-windows-msvc
export TAILWATCH_CACHE ?= $(CURDIR)/.cache

.PHONY: help reports test env lab bench sizes results examples seal lock platforms clean

help: ## List these commands
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "make %-9s %s\n", $$1, $$2 }' Makefile

reports: $(ENV) ## Build each stale report in params/, and reports/index.html
	@$(BIN)/tailwatch run $(PARAMS) --out "$(OUT)"

test: $(ENV) ## Run the linters, the type checker and the tests
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/pytest -n 2 --dist worksteal

env: $(ENV) ## Create .venv from the lock file

lab: $(ENV) ## Open the notebooks in JupyterLab
	@$(BIN)/jupyter labextension disable --level=sys_prefix @jupyterlab/apputils-extension:announcements
	$(BIN)/jupyter lab --config=notebooks/lab_config.py $$(test "$$(id -u)" = 0 && echo --allow-root)

bench: $(ENV) ## Time Tailwatch beside its peers; BENCH=word picks the cases
	$(BIN)/python -m benchmarks $(BENCH)

sizes: $(ENV) ## Time each study at its usual size and at ten times that
	$(BIN)/python -m benchmarks.sizes $(BENCH)

results: $(ENV) ## Print the manual's tables of results for PARAMS
	$(BIN)/python -m benchmarks.results $(PARAMS)

# Built from bare parameter files, so that no edit to params/ can put real data in git.
examples: $(ENV) ## Refresh reports/examples/ from simulated data
	@mkdir -p .cache/examples $(STUDIES:%=reports/examples/%)
	@for study in $(STUDIES); do echo "study: $$study" > .cache/examples/$$study.yaml; done
	@$(BIN)/tailwatch run $(STUDIES:%=.cache/examples/%.yaml) --out .cache/examples
	@for page in index.html $(STUDIES:%=%/report.html); do \
		cp .cache/examples/$$page reports/examples/$$page; done

seal: $(ENV) ## After a change to a study's notebook, mark it as the shipped one
	$(BIN)/python notebooks/seal.py

lock: $(ENV) ## Rewrite requirements.lock after a change to pyproject.toml
	$(BIN)/uv pip compile pyproject.toml --universal --all-extras --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements.lock

platforms: $(ENV) ## Check that the lock resolves to wheels on each supported Python and platform
	@for python in $(PYTHONS); do for platform in $(PLATFORMS); do \
		echo "Python $$python on $$platform"; \
		MACOSX_DEPLOYMENT_TARGET=14 $(BIN)/uv pip install --dry-run --quiet --only-binary :all: \
			--python $(BIN)/python --python-version $$python --python-platform $$platform \
			--target .cache/platforms --requirements requirements.lock || exit 1; done; done

clean: ## Delete the reports and cached steps that Tailwatch wrote
	@test ! -e $(ENV) || $(BIN)/tailwatch clean --out "$(OUT)"

$(ENV): requirements.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Tailwatch needs Python 3.11 or later: make PYTHON=python3.11")'
	test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/python -m pip install --quiet --constraint requirements.lock uv; }
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python \
		--requirements requirements.lock --editable .
	@$(BIN)/python -m compileall -q src
	@touch $@
