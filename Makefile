PYTHON ?= python3

.PHONY: demo test lint docs

demo: .venv-demo/installed
	.venv-demo/bin/dbmine demo

test: .venv-test/installed
	.venv-test/bin/python -m pytest -n auto

lint: .venv-test/installed
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-test/bin/mypy

docs: .venv-test/installed
	.venv-test/bin/python -m dbmine.catalog.reference

.venv-test/installed: EXTRAS = [test]
.venv-%/installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --editable ".$(EXTRAS)"
	touch $@
