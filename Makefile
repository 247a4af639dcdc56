PYTHON ?= python3

.PHONY: demo test lint docs

demo: .venv-demo/installed
	.venv-demo/bin/dbmine demo

test: .venv-test/installed
	.venv-test/bin/python -m pytest -n auto

lint: .venv-test/installed .venv-mypy/installed
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-mypy/bin/mypy --python-executable .venv-test/bin/python

docs: .venv-test/installed
	.venv-test/bin/python -m dbmine.catalog.reference

# Apart from the tests' packages, among which dbt would hold mypy back to version 1.19.
.venv-mypy/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet "mypy>=2"
	touch $@

.venv-test/installed: EXTRAS = [test]
.venv-%/installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --editable ".$(EXTRAS)"
	touch $@
