# Every target sets up what it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin
RUNTIME := .venv/.runtime
DEV := .venv/.dev
PROGRAMS := .venv/programs
FORGES := .venv/forges
LOWEST := .venv/lowest
OLD_GIT := .venv/old-git
# The tests start famtui hundreds of times; without cached bytecode each start compiles it again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test forges programs test-programs test-lowest lint check soak bench snapshots screenshots docs constraints clean

demo: $(RUNTIME)
	@$(BIN)/famtui demo

test: $(DEV)
	$(BIN)/pytest -q -n auto --dist worksteal

forges: $(FORGES)/.installed

programs: $(PROGRAMS)/.installed

# Tests can be chosen: make test-programs ARGS='-k gemini'.
test-programs: $(DEV) programs
	$(BIN)/python scripts/isolated.py $(PROGRAMS) -q -n 5 --dist loadgroup tests/programs $(ARGS)

lint: $(DEV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check: lint test

soak: $(DEV)
	FAMTUI_SOAK=1 $(BIN)/pytest -q -rP -n auto --dist loadfile tests/faults tests/repos tests/plans tests/console/test_input.py \
		tests/loops/test_streams.py tests/evidence/test_false_changes.py

# The tests, with the lowest version of each dependency that pyproject.toml allows, and the oldest git.
test-lowest: $(LOWEST)/.installed $(OLD_GIT)/.installed
	PATH="$(abspath $(OLD_GIT))/path:$$PATH" $(LOWEST)/bin/pytest -q -n auto --dist worksteal --ignore tests/console/test_snapshots.py $(ARGS)

# Steps can be named, and --quick leaves out ten times the history: make bench ARGS='--quick start keys'
bench: $(RUNTIME)
	PYTHONPATH=scripts $(BIN)/python -m bench $(ARGS)

snapshots: $(DEV)
	$(BIN)/pytest -q tests/console/test_snapshots.py --snapshot-update

screenshots: $(RUNTIME)
	$(BIN)/python scripts/screenshots.py

docs: $(RUNTIME)
	$(BIN)/python scripts/tables.py

constraints: $(BIN)/python
	$(BIN)/pip install -q --upgrade --upgrade-strategy eager -e '.[dev]'
	(head -n 1 constraints.txt; $(BIN)/pip freeze --exclude-editable) \
		| sed "/^cryptography==/s/$$/; platform_machine != 'x86_64' or sys_platform != 'darwin'/" > constraints.new
	mv constraints.new constraints.txt

clean:
	rm -rf .venv dist .mypy_cache .ruff_cache .pytest_cache .hypothesis .import_linter_cache

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "famtui needs Python 3.11 or later. Name one: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

$(RUNTIME): pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install -q -c constraints.txt -e .
	@touch $@

$(DEV): pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install -q --no-compile -c constraints.txt -e '.[dev]'
	@touch $@ $(RUNTIME)

$(LOWEST)/.installed: pyproject.toml scripts/lowest.py | $(BIN)/python
	$(PYTHON) -m venv --clear $(LOWEST)
	$(BIN)/python scripts/lowest.py > $(LOWEST)/pins.txt
	$(LOWEST)/bin/pip install -q --no-compile -c $(LOWEST)/pins.txt -e '.[dev]'
	@touch $@

$(OLD_GIT)/.installed: | $(BIN)/python
	mkdir -p $(OLD_GIT)/path
	micromamba create -y -q -r $(abspath $(OLD_GIT))/root -p $(abspath $(OLD_GIT))/env -c conda-forge --override-channels git=2.30
	ln -sf ../env/bin/git $(OLD_GIT)/path/git
	@touch $@

# No package's install script is run, but for those that link Claude Code's and OpenCode's own binaries into place.
$(PROGRAMS)/.installed: tests/programs/package.json | $(BIN)/python
	mkdir -p $(PROGRAMS)
	cp $< $(PROGRAMS)/package.json
	npm install --prefix $(PROGRAMS) --no-package-lock --ignore-scripts --no-audit --no-fund --loglevel error
	node $(PROGRAMS)/node_modules/@anthropic-ai/claude-code/install.cjs
	node $(PROGRAMS)/node_modules/opencode-ai/postinstall.mjs
	@touch $@

# A real Gitea, and GitHub's description of its API. Without them, the tests in tests/forge are skipped.
$(FORGES)/.installed: | $(BIN)/python
	mkdir -p $(FORGES)
	micromamba create -y -q -r $(abspath $(FORGES))/root -p $(abspath $(FORGES))/gitea -c conda-forge --override-channels gitea=1.25
	cd $(FORGES) && tar -xzf $$(npm pack --silent @octokit/openapi@24.0.0) --strip-components 2 package/generated/api.github.com.json && rm *.tgz
	@touch $@
