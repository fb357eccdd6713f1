PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
PYTEST = $(BIN)/pytest -n 2

.PHONY: demo test test-fast test-full test-install test-setup test-oldest test-jax test-gpu test-hub test-oracle gallery matrix lint libtpu bench

demo: $(VENV)/.train
	$(BIN)/tpugen run specs/demo.tpuspec

# A process has one Keras backend, so JAX gets a second pass.
test: $(VENV)/.all
	$(PYTEST)
	KERAS_BACKEND=jax $(PYTEST) tests/scripts -m "both_backends and not full"

test-fast: $(VENV)/.dev
	$(PYTEST) tests/compiler -m "not full and not slow"

# In parts, as a process keeps gigabytes of what it has compiled. A red part stops no other.
FULL_PARTS = a-e f-h i-m n-r s-z
test-full: $(VENV)/.all
	status=0; $(PYTEST) -rP -m full tests/compiler || status=1; \
	for part in $(FULL_PARTS); do \
	  $(PYTEST) -rP -m full tests/scripts/test_[$$part]*.py || status=1; \
	  KERAS_BACKEND=jax $(PYTEST) -rP -m "both_backends and full" tests/scripts/test_[$$part]*.py || status=1; \
	done; exit $$status

# What a user gets today, with no constraints. Unless PYTHON is given, it takes the newest that it finds.
test-install:
	$(PYTHON) -m tests.fresh_install $(if $(filter file,$(origin PYTHON)),,$(PYTHON))

# Whether pip can resolve what sky.yaml installs. It downloads several GB, and installs nothing.
test-setup: $(VENV)/.all
	$(BIN)/python -m tests.resolve_setup $(if $(filter file,$(origin PYTHON)),,$(PYTHON))

# Colab's versions. The catalog, `verify` and packaging need the newest, so their tests are left out.
OLDEST = .venv-oldest
ON_OLDEST = $(OLDEST)/bin/pytest -n 2 tests/scripts $(foreach name,catalog verify packaging,--ignore tests/scripts/test_$(name).py)
test-oldest: $(OLDEST)/.installed
	$(ON_OLDEST)
	KERAS_BACKEND=jax $(ON_OLDEST) -m "both_backends and not full"

$(OLDEST)/.installed: pyproject.toml constraints-oldest.txt
	$(PYTHON) -m venv $(OLDEST)
	$(OLDEST)/bin/pip install --quiet --constraint constraints-oldest.txt --editable ".[dev,jax]"
	touch $@

# What two JAX examples' requirements.txt name, what other sources and plots add, and no TensorFlow.
JAX_ALONE ?= .venv-jax
JAX_PINS ?= constraints.txt
JAX_TESTS ?= both_backends and not full
test-jax: $(JAX_ALONE)/.installed
	KERAS_BACKEND=jax $(JAX_ALONE)/bin/pytest -n 2 tests/scripts -m "$(JAX_TESTS)"

$(JAX_ALONE)/.installed: pyproject.toml $(JAX_PINS) generated/vit/requirements.txt generated/kaggle/requirements.txt
	$(PYTHON) -m venv $(JAX_ALONE)
	$(JAX_ALONE)/bin/pip install --quiet --constraint $(JAX_PINS) --editable ".[dev]" \
		$(addprefix --requirement ,$(filter generated/%,$^)) matplotlib openpyxl pandas pyarrow scikit-learn tensorboard \
		opencv-python-headless huggingface_hub jiwer pycocotools pyyaml regex sacrebleu safetensors sentencepiece simplejpeg soundfile tokenizers
	touch $@

# The JAX scripts on one NVIDIA GPU, which the tests share.
GPU ?= 0
test-gpu: $(JAX_ALONE)/.cuda
	KERAS_BACKEND=jax TPUGEN_TEST_GPU=$(GPU) $(JAX_ALONE)/bin/pytest -n auto -rP tests/gpu

$(JAX_ALONE)/.cuda: $(JAX_ALONE)/.installed
	$(JAX_ALONE)/bin/pip install --quiet --constraint $(JAX_PINS) "jax[cuda12]"
	touch $@

# KerasHub does not import on the newest Keras. These tests fetch two small models, and skip where they can't.
HUB = .venv-hub
HUB_TESTS ?= hub and not full
HUB_BACKENDS ?= tensorflow jax
test-hub: $(HUB)/.installed
	set -e; for backend in $(HUB_BACKENDS); do KERAS_BACKEND=$$backend $(HUB)/bin/python -m pytest -n 2 -rP tests/scripts -m "$(HUB_TESTS)"; done

# It sees the main environment's packages, and holds only those that differ.
$(HUB)/.installed: $(VENV)/.all
	$(PYTHON) -m venv $(HUB)
	$(BIN)/python -c "import sysconfig; print(sysconfig.get_path('purelib'))" >"$$(echo $(HUB)/lib/python*/site-packages)/main.pth"
	grep -v '^keras==' constraints.txt >$(HUB)/constraints.txt
	$(HUB)/bin/pip install --quiet --constraint $(HUB)/constraints.txt --editable ".[dev,hub,jax]"
	touch $@

# transformers, peft and trl, which only tests and benchmarks use. They bring another `tokenizers`.
ORACLE = .venv-oracle
ORACLE_TESTS ?= oracle and not full
ORACLE_BACKENDS ?= jax tensorflow
test-oracle: $(ORACLE)/.installed
	set -e; for backend in $(ORACLE_BACKENDS); do KERAS_BACKEND=$$backend $(ORACLE)/bin/python -m pytest -n 2 -rP tests/scripts/test_language_oracles.py -m "$(ORACLE_TESTS)"; done

$(ORACLE)/.installed: $(VENV)/.all requirements-oracle.txt
	$(PYTHON) -m venv $(ORACLE)
	$(BIN)/python -c "import sysconfig; print(sysconfig.get_path('purelib'))" >"$$(echo $(ORACLE)/lib/python*/site-packages)/main.pth"
	$(ORACLE)/bin/pip install --quiet --requirement requirements-oracle.txt --editable .
	touch $@

# SkyPilot, whose parser reads sky.yaml in one test. Without it, that test skips.
.venv-sky/.installed:
	$(PYTHON) -m venv .venv-sky
	.venv-sky/bin/pip install --quiet "skypilot==0.14.*"
	touch $@

GALLERY_IN ?= $(VENV)
gallery: $(if $(filter $(VENV),$(GALLERY_IN)),$(VENV)/.all,$(GALLERY_IN)/.installed)
	$(GALLERY_IN)/bin/pytest -n 2 -m "" tests/scripts/test_gallery.py

matrix: $(VENV)/.all
	$(PYTEST) -m "" tests/compiler/test_matrix.py tests/scripts/test_matrix.py tests/scripts/test_plain_matrix.py
	KERAS_BACKEND=jax $(PYTEST) -m "" tests/scripts/test_matrix.py tests/scripts/test_plain_matrix.py

lint: $(VENV)/.all
	$(BIN)/ruff check .
	$(BIN)/black --check --quiet .
	$(BIN)/black --check --quiet --line-length 88 --extend-exclude "" generated templates
	$(BIN)/mypy dsl templates tools benchmarks
	$(BIN)/lint-imports
	$(BIN)/tpugen build --check

# The TPU compiler is large, and under Google Cloud's terms. Without it, the tests that need it skip.
libtpu: $(VENV)/.tpu

bench: $(VENV)/.all $(VENV)/.bench $(JAX_ALONE)/.installed $(ORACLE)/.installed
	JAX_ALONE=$(JAX_ALONE) ORACLE=$(ORACLE) $(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.train: EXTRAS = train
$(VENV)/.dev: EXTRAS = dev,lsp
$(VENV)/.all: EXTRAS = dev,lsp,train,jax,sweep,trackers,onnx
$(VENV)/.tpu: EXTRAS = tpu
$(VENV)/.bench: EXTRAS = bench
$(VENV)/.train $(VENV)/.dev $(VENV)/.all $(VENV)/.tpu $(VENV)/.bench: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[$(EXTRAS)]"
	touch $@
