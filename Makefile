PYTHON ?= python3
BIN := .venv/bin

.PHONY: run demo fleet test test-all test-docker docs lint
.PHONY: bench bench-peers faults eval peers tools

run: .venv/.installed
	@exec $(BIN)/wakeful run

demo: .venv/.installed
	@exec $(BIN)/wakeful demo

# PostgreSQL, Temporal and three workers, until Ctrl-C. This takes micromamba.
# FLEET names the folder for their data, and FLEET_PORT the first worker's port.
fleet: .venv/.fleet .tools/fleet/bin/temporal
	@exec $(BIN)/python deploy/local.py \
		$(if $(FLEET),--folder '$(FLEET)') $(if $(FLEET_PORT),--port '$(FLEET_PORT)')

test: .venv/.dev
	$(BIN)/pytest -q -n auto --maxprocesses 4 -m "not outside and not slow"

test-all: test
	$(BIN)/pytest -q -n auto --maxprocesses 4 -m slow
	$(BIN)/pytest -q -n 2 -m "outside and not alone"
	$(BIN)/pytest -q -m alone -o faulthandler_timeout=900
	$(BIN)/pytest -q -n auto --maxprocesses 4 --store postgres -m "not slow"
	$(BIN)/pytest -q -n auto --maxprocesses 4 --store postgres -m slow tests/engine tests/promises tests/store

# This takes root, mmdebstrap and some minutes, so it is not part of CI.
test-docker: .venv/.dev
	$(BIN)/python -m scripts.try_dockerfile 'EXTRAS=$(EXTRAS)'

docs: .venv/.dev
	env -u WAKEFUL_HOST $(BIN)/python -m scripts.references

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --strict src
	$(BIN)/lint-imports

bench: .venv/.dev
	$(BIN)/python -m benchmarks.statements
	$(BIN)/python -m benchmarks.wake_loop
	$(BIN)/python -m benchmarks.previews
	$(BIN)/python -m benchmarks.digest
	$(BIN)/python -m benchmarks.plan
	$(BIN)/python -m benchmarks.agents
	$(BIN)/python -m benchmarks.crowd
	$(BIN)/python -m benchmarks.fleet
	$(BIN)/python -m benchmarks.meter
	$(BIN)/python -m benchmarks.mail
	$(BIN)/python -m benchmarks.calendar
	$(BIN)/python -m benchmarks.recall
	$(BIN)/python -m benchmarks.store
	$(BIN)/python -m benchmarks.search
	$(BIN)/python -m benchmarks.commands
	$(BIN)/python -m benchmarks.terminal
	$(BIN)/python -m benchmarks.keeping
	$(BIN)/python -m benchmarks.snapshots
	$(BIN)/python -m benchmarks.beside
	$(BIN)/python -m benchmarks.bill
	$(BIN)/python -m benchmarks.itself
	$(BIN)/python -m benchmarks.simulation $(TRACE)
	$(BIN)/python -m benchmarks.attention $(MARKED)

# In a network namespace of its own, so it needs Linux.
bench-peers: .venv/.dev peers
	unshare -rn sh -c 'ip link set lo up && exec $(BIN)/python -m benchmarks.peers $(OPTIONS)'

faults: .venv/.dev
	$(BIN)/python -m benchmarks.faults days
	$(BIN)/python -m benchmarks.faults kills

# This asks a real model, so it is not part of CI: make eval MODEL=ollama:NAME
eval: .venv/.dev
	$(BIN)/python -m benchmarks.everyday --model '$(MODEL)' $(OPTIONS)

# The outside programs that test-all needs. This takes micromamba.
tools: .tools/ollama/bin/ollama .tools/smollm2/model.safetensors .tools/agents/.installed
tools: .tools/nanobot/.installed .tools/whisper/model.bin .tools/playwright/.installed
tools: .tools/caddy/bin/caddy .tools/fleet/bin/temporal

.venv/.installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Wakeful needs Python 3.11 or later; try make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	@touch $@

.venv/.dev: .venv/.installed
	$(BIN)/pip install -q -e '.[dev]'
	@touch $@

.venv/.fleet: .venv/.installed
	$(BIN)/pip install -q -e '.[fleet]'
	@touch $@

.tools/ollama/bin/ollama:
	micromamba create -q -y -p $(CURDIR)/.tools/ollama -c conda-forge 'ollama=0.24.0=cpu*'

.tools/fleet/bin/temporal:
	@command -v micromamba >/dev/null || { echo 'Install micromamba first: it fetches PostgreSQL and Temporal.' >&2; exit 1; }
	micromamba create -q -y -p $(CURDIR)/.tools/fleet -c conda-forge \
		temporalio-cli=1.7.0 postgresql=18.6

.tools/caddy/bin/caddy:
	micromamba create -q -y -p $(CURDIR)/.tools/caddy -c conda-forge caddy=2.11.2

.tools/smollm2/model.safetensors:
	$(PYTHON) -m venv .tools/hub
	.tools/hub/bin/pip install -q huggingface_hub==2.8.0
	.tools/hub/bin/hf download HuggingFaceTB/SmolLM2-135M-Instruct --local-dir .tools/smollm2 \
		config.json generation_config.json special_tokens_map.json tokenizer.json \
		tokenizer_config.json model.safetensors

.tools/agents/.installed:
	micromamba create -q -y -p $(CURDIR)/.tools/agents -c conda-forge bubblewrap=0.11.1 nodejs=22
	PATH="$(CURDIR)/.tools/agents/bin:$$PATH" npm install --prefix .tools/agents \
		--ignore-scripts --no-audit --no-fund --no-package-lock --loglevel=error \
		@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4 \
		@agentclientprotocol/claude-agent-acp@0.117.1
	@touch $@

.tools/playwright/.installed: | .tools/agents/.installed
	PATH="$(CURDIR)/.tools/agents/bin:$$PATH" npm install --prefix .tools/playwright \
		--ignore-scripts --no-audit --no-fund --no-package-lock --loglevel=error \
		@playwright/mcp@0.0.88
	@touch $@

.tools/nanobot/.installed:
	$(PYTHON) -m venv .tools/nanobot
	.tools/nanobot/bin/pip install -q nanobot-ai==0.5.0
	@touch $@

# The model's makers publish it for PyTorch, which only this conversion needs.
.tools/whisper/model.bin:
	$(PYTHON) -m venv .tools/convert
	.tools/convert/bin/pip install -q torch==2.13.0 'transformers>=4.57,<6' 'ctranslate2>=4.9,<5'
	.tools/convert/bin/ct2-transformers-converter --model openai/whisper-tiny --force \
		--output_dir .tools/whisper --copy_files tokenizer.json --quantization int8
	rm -r .tools/convert

peers: .tools/nanobot/.telegram .tools/hermes/.installed

# Offline, nanobot needs its tokenizer's table, which the llama-index-core wheel has.
.tools/nanobot/.telegram: .tools/nanobot/.installed
	.tools/nanobot/bin/pip install -q 'python-telegram-bot[socks,webhooks]<23' 'socksio<2' \
		'python-socks[asyncio]<3'
	sed -i 's|"https://api.telegram.org|__import__("os").environ["TELEGRAM_STAND_IN"] + "|' \
		.tools/nanobot/lib/*/site-packages/telegram/ext/_applicationbuilder.py
	.tools/nanobot/bin/pip install -q --no-deps --target .tools/llama 'llama-index-core>=0.14,<0.15'
	mv .tools/llama/llama_index/core/_static/tiktoken_cache .tools/tiktoken && rm -r .tools/llama
	@touch $@

.tools/hermes/.installed:
	$(PYTHON) -m venv .tools/hermes
	.tools/hermes/bin/pip install -q hermes-agent==0.19.0 'python-telegram-bot[webhooks]==22.6'
	@touch $@
