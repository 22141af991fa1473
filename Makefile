PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Debian's Python makes a venv without pip, so fall back to the one outside.
PIP = $$($(BIN)/python -m pip --version >/dev/null 2>&1 && echo "$(BIN)/python -m pip" \
	|| echo "$(PYTHON) -m pip --python $(BIN)/python") --disable-pip-version-check

.PHONY: run demo test limits lint bench models clean

# With nobody at the keyboard, there is only the demo to show.
run: $(VENV)/.run
	@if [ -t 0 ] || [ -n "$(ARGS)" ]; then $(BIN)/crystal $(ARGS); else $(BIN)/crystal demo; fi

demo: $(VENV)/.run
	@$(BIN)/crystal demo

test: $(VENV)/.test $(VENV)/.harbor
	$(BIN)/python -m pytest -n 4 $(ARGS)

# With the trials that are too slow for `make test`. They write some GiB to the temporary folder.
limits: $(VENV)/.test
	CRYSTAL_TEST_SLOW=1 $(BIN)/python -m pytest -n 4 tests/limits tests/xtal/test_limits.py tests/test_endings.py $(ARGS)

lint: $(VENV)/.test $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(VENV)/.test
	$(BIN)/python -m bench $(ARGS)

models: $(VENV)/.run
	$(BIN)/python docs/refresh_models.py

clean:
	rm -rf $(VENV) build dist *.egg-info

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 10))' \
		|| { echo "Python 3.10 or later is needed. Name one: make PYTHON=python3.12" >&2; exit 1; }
	@$(PYTHON) -m venv $(VENV) >/dev/null 2>&1 \
		|| { $(PYTHON) -m pip --version >/dev/null 2>&1 && $(PYTHON) -m venv --clear --without-pip $(VENV); } \
		|| { rm -rf $(VENV); echo "$(PYTHON) has neither venv nor pip. On Debian: apt install python3-venv" >&2; exit 1; }

$(VENV)/.run: setup.cfg | $(BIN)/python
	@echo "Installing into $(VENV)" >&2
	@$(PIP) install -q -e .
	@touch $@

$(VENV)/.test $(VENV)/.lint: $(VENV)/.%: setup.cfg | $(BIN)/python
	@echo "Installing the $* tools into $(VENV)" >&2
	@$(PIP) install -q -e '.[$*,xtal]'
	@touch $@ $(VENV)/.run

# Only for its trajectory validator, which needs no more than pydantic and runs on older Pythons too.
$(VENV)/.harbor: bench/harbor/requirements.txt | $(BIN)/python
	@$(PIP) install -q --no-deps --no-compile --ignore-requires-python --upgrade --target $(VENV)/harbor -r $<
	@touch $@
