PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo install test

demo: install
	$(BIN)/python run_benchmark.py --grid demo

install: .venv/installed

test: | .venv
	$(BIN)/python -m pip install --quiet -c constraints.txt tox tox-uv
	$(BIN)/tox

.venv:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | .venv
	$(BIN)/python -m pip install -c constraints.txt -e .
	touch $@
