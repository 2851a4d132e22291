PYTHON ?= python$(file < .python-version)
PORT ?= 8080
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: setup java demo airflow lint test test-slow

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

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: java setup
	$(BIN)/pytest -m "not slow"

test-slow: java setup
	$(BIN)/pytest -m slow
