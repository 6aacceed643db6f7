PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: book test lint unit notebooks bench setup
.NOTPARALLEL:

book: $(READY)
	$(BIN)/capsnb book

test: lint unit notebooks

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# This includes the papermill run and the strict book build. One worker takes each file, so the book is built once.
unit: $(READY)
	$(BIN)/python -m pytest -q -rs -n 2 --dist loadfile

# nbval runs every chapter with live widgets and an empty store, and CAPSNB_CHECK tries each end of each control.
notebooks: $(READY)
	rm -rf _build/nbval
	CAPSNB_CHECK=1 CAPSNB_CACHE="$(CURDIR)/_build/nbval" \
		$(BIN)/python -m pytest -q -n 2 --dist loadscope --nbval-lax --nbval-current-env book

bench: $(READY)
	$(BIN)/python -m benchmarks

setup: $(READY)

$(READY): requirements.txt pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile --requirement requirements.txt
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	$(BIN)/python -m compileall -qq -j 0 .venv capsnb || true  # on every core; some packages ship files that are not Python 3
	touch $@
