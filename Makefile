PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo serve test test-integration test-agents bench soak

demo: $(BIN)/agentcron
	@$(BIN)/agentcron demo

serve: $(BIN)/agentcron
	@$(BIN)/agentcron serve

test: $(BIN)/tox
	$(BIN)/tox run -e unit

test-integration: $(BIN)/tox
	$(BIN)/tox run -e integration

test-agents: $(BIN)/tox
	$(BIN)/tox run -e agents -- $(ARGS)

bench: $(BIN)/tox
	$(BIN)/tox run -e bench -- $(ROWS)

soak: $(BIN)/tox
	$(BIN)/tox run -e soak

$(BIN)/pip:
	$(PYTHON) -m venv .venv

$(BIN)/agentcron: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

$(BIN)/tox: | $(BIN)/pip
	$(BIN)/pip install --quiet tox
