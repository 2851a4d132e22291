PYTHON ?= python$(file < .python-version)
PORT ?= 8080
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: setup java demo airflow docs lint test test-slow

setup: $(INSTALLED)

$(INSTALLED): requirements.txt pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.txt
	$(BIN)/pip install --quiet --no-deps -e .
	touch $@

java:
	$(if $(shell "$${JAVA_HOME:+$$JAVA_HOME/bin/}java" -version >/dev/null 2>&1 && echo found),@:,\
		$(error Spark needs Java 17 or later: install it, such as with `apt install openjdk-17-jre-headless`))

demo: java setup
	$(BIN)/nightrec demo

airflow: java setup
	$(BIN)/python -m infra.local_airflow --port $(PORT)

docs: setup
	$(BIN)/python -m docs.generate

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: java setup
	$(BIN)/pytest -m "not slow"

# Most of them keep one core busy. With two at once, a thread that spins while it waits would starve the other.
test-slow: export OMP_WAIT_POLICY = passive
test-slow: java setup
	$(BIN)/pytest -m slow --numprocesses 2 --dist loadgroup
