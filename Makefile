# make            the command and the libraries, in build/; installs nothing
# make demo       classify handwritten digits
# make test       the C tests and the light Python suites
# make test-all   those, and then make test-models: the zoo, pretrained models, corpora and NEON
# make test-large oneDNN's largest test graphs, verify on the largest models, and over 2 GiB of weights; not part of test-all
# make test-embedded   build with clang inside another project, and run under TSan; not part of test-all
# make coverage   the lines of src/ that the light tests and the OpenCL engine's reach; fails under 90%
# make fuzz       fuzz the readers of FORMATS, for MINUTES each
# make bench      compare with ONNX Runtime, OpenVINO and others; takes MODELS, THREADS, ROUNDS and SUITES
# make bench-real  check trained models against ONNX Runtime; takes the first three, and REAL for their folder
# make bench-torch  compare torch.compile's backend with eager mode and Inductor; takes MODELS, THREADS and SUITES
# make bench-graphs   time and memory for graphs of a million nodes
# make bench-scaling  loading and compiling models of 10,000 and of 100,000 nodes
# make bench-ray      throughput in one and in two of Ray's actors
# make bench-server   cancelling, idling, and memory over 10,000 runs
# make gpu-check  on a CUDA machine: the differential suite, and that the fast path ran; takes ENGINE
# make gpu-bench  there, beside PyTorch; MODEL is resnet50 or bert_base. These two install nothing
# make gpu-zoo    four of the zoo's models on a GPU or PoCL, against the CPU engine; takes ENGINE
# make abi        add what is new in the public headers to the list that they must keep
# make docs       write docs/ops.md from the registry
# make backend-failures   list anew the cases of ONNX's backend suite that fail
# make lint       check formatting, lint and types; make format mends the formatting
# Every target but the first installs the Debian packages and Python packages that it needs.

BUILD ?= build
CMAKE_FLAGS ?=
JOBS ?= $(shell nproc)
VENV ?= .venv
ZOO ?= .zoo
REAL ?= .real
ORACLE ?= .oracle
MODELS ?=
SUITES ?= $(if $(MODELS),zoo)
THREADS ?= 2
ROUNDS ?= 3
FUZZ ?= $(BUILD)-fuzz
COVERAGE ?= $(BUILD)-coverage
FORMATS ?= onnx og json onednn hipdnn npy
MINUTES ?= 20
ENGINE ?= cuda
MODEL ?= resnet50
PYTHON ?= python3

BUILD_PACKAGES := gcc libc6-dev cmake ninja-build libjson-c-dev
TEST_PACKAGES := $(BUILD_PACKAGES) g++ libcmocka-dev locales python3-dev graphviz groff-base pkgconf zsh
BROWSER_PACKAGES := chromium chromium-driver iproute2 util-linux
GPU_PACKAGES := pocl-opencl-icd ocl-icd-libopencl1 opencl-c-headers
CLANG_PACKAGES := clang libclang-rt-dev
LINT_PACKAGES := $(TEST_PACKAGES) clang-format clang-tidy shellcheck
CONFIGURE := cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING $(CMAKE_FLAGS)
COMPILE := cmake --build $(BUILD) --parallel $(JOBS)
C_FILES = $(shell find bench cli examples include python scripts src tests -name '*.[ch]')

export PATH := $(abspath $(VENV))/bin:$(PATH)
export OPGRAPH := $(abspath $(BUILD))/opgraph
export OG_NEON := $(abspath $(BUILD))-neon
export OG_ZOO := $(abspath $(ZOO))
export OG_ORACLE := $(abspath $(ORACLE))

.PHONY: all demo test-packages lint-packages test test-models test-all test-large zoo oracle neon bench bench-real bench-graphs backend-failures docs lint format clean
.PHONY: abi coverage fuzz test-embedded bench-ray bench-scaling bench-server
.PHONY: gpu-build gpu-check gpu-bench gpu-zoo
.NOTPARALLEL:

all:
	@for tool in $(firstword $(CC)) cmake ninja; do command -v $$tool >/dev/null || { \
	    echo "$$tool is missing. On Debian: sudo apt-get install $(BUILD_PACKAGES)" >&2; exit 1; }; done
	$(CONFIGURE)
	$(COMPILE) --target opgraph opgraph_static opgraph_shared

demo:
	@scripts/install-packages $(BUILD_PACKAGES)
	$(CONFIGURE)
	$(COMPILE) --target opgraph digits
	$(BUILD)/digits examples/digits

test-packages: $(VENV)/test.installed
	@scripts/install-packages $(TEST_PACKAGES)

test: test-packages
	$(CONFIGURE) -DOG_BUILD_TESTS=ON
	$(COMPILE)
	ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure --no-tests=error
	env $$(cat $(BUILD)/python/environment) $(VENV)/bin/pytest tests --ignore tests/models

test-models: zoo oracle neon $(VENV)/cuda.installed $(VENV)/netron.installed $(VENV)/ray.installed
	@scripts/install-packages $(TEST_PACKAGES) $(BROWSER_PACKAGES) $(GPU_PACKAGES)
	$(CONFIGURE) -DOG_BUILD_TESTS=ON
	$(COMPILE) --target opgraph python_package cuda_stand_in
	$(VENV)/bin/pytest tests/models --numprocesses 2 --dist loadfile

test-all: test test-models

test-large: zoo oracle test-packages
	$(CONFIGURE) -DOG_BUILD_TESTS=ON
	$(COMPILE) --target opgraph python_package
	OG_LARGE_FILES=1 $(VENV)/bin/pytest tests/models/onednn/test_corpus.py \
	    tests/models/test_zoo.py::test_verify_passes tests/formats/large_weights.py

test-embedded: test-packages
	@scripts/install-packages $(CLANG_PACKAGES) util-linux
	$(VENV)/bin/pytest tests/install/embedded.py

# Counting is slow, so long lists of cases are sampled. Left out are the tests of how the libraries
# link, which gcov changes, and CUDA's calls, which only a GPU can make.
coverage: test-packages
	@scripts/install-packages gcovr $(GPU_PACKAGES)
	cmake -S . -B $(COVERAGE) -G Ninja --log-level=WARNING -DOG_BUILD_TESTS=ON -DOG_COVERAGE=ON
	cmake --build $(COVERAGE) --parallel $(JOBS)
	find $(COVERAGE) -name '*.gcda' -delete
	ctest --test-dir $(COVERAGE) --parallel $(JOBS) --output-on-failure
	OPGRAPH=$(abspath $(COVERAGE))/opgraph OG_CASE_STEP=7 $(VENV)/bin/pytest \
	    $(addprefix tests/,api cli engines formats ops passes pitfalls plan python) \
	    $(addprefix tests/models/gpu/,test_engine.py test_kernels.py) \
	    --ignore tests/api/test_headers.py -k 'not nvrtc'
	gcovr $(COVERAGE) --filter src/ --exclude src/engines/gpu/cuda/ --sort-uncovered --fail-under-line 90

# Each format's corpus starts from the seeds and grows. A finding is left in $(FUZZ)/findings.
fuzz: test-packages
	@scripts/install-packages $(CLANG_PACKAGES)
	$(CONFIGURE) -DOG_BUILD_TESTS=ON
	$(COMPILE) --target python_package
	PYTHONPATH=tests:$(BUILD)/python $(VENV)/bin/python -m fuzz.seeds $(FUZZ)/corpus
	cmake -S . -B $(FUZZ) -G Ninja --log-level=WARNING -DOG_BUILD_TESTS=ON \
	    -DCMAKE_C_COMPILER=clang -DOG_SANITIZE=address,undefined,fuzzer-no-link
	cmake --build $(FUZZ) --parallel $(JOBS) --target fuzzer
	@mkdir -p $(FUZZ)/findings
	printf '%s\n' $(FORMATS) | xargs -I % -P $(JOBS) $(FUZZ)/tests/fuzzer $(FUZZ)/corpus/% \
	    -max_total_time=$$((60 * $(MINUTES))) -verbosity=0 -print_final_stats=1 \
	    -artifact_prefix=$(FUZZ)/findings/%-

neon:
	@scripts/install-packages $(BUILD_PACKAGES) gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
	cmake -S . -B $(OG_NEON) -G Ninja --log-level=WARNING -DOG_WERROR=ON -DOG_JSON=OFF -DOG_GPU=OFF \
	    -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
	    -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_EXE_LINKER_FLAGS=-static
	cmake --build $(OG_NEON) --parallel $(JOBS) --target opgraph

oracle: $(ORACLE)/onednn_oracle

# Debian's oneDNN is too old for these graphs.
$(ORACLE)/installed:
	@command -v micromamba >/dev/null || { \
	    echo "micromamba is missing. It installs oneDNN, which the tests compare with." >&2; exit 1; }
	rm -rf $(ORACLE)/dnnl
	micromamba create --quiet --yes --prefix $(OG_ORACLE)/dnnl --override-channels \
	    --channel conda-forge 'onednn=3.13.4=omp*'
	@touch $@

$(ORACLE)/onednn_oracle: tests/models/onednn/oracle.cpp $(ORACLE)/installed
	@scripts/install-packages g++ nlohmann-json3-dev
	$(CXX) -std=c++17 -O1 $< -o $@ -I$(OG_ORACLE)/dnnl/include -L$(OG_ORACLE)/dnnl/lib \
	    -Wl,-rpath,$(OG_ORACLE)/dnnl/lib -ldnnl

zoo: $(VENV)/models.installed
	$(VENV)/bin/python bench/zoo.py $(ZOO) $(MODELS)

$(ORACLE)/llama.installed: $(ORACLE)/installed
	rm -rf $(ORACLE)/llama
	micromamba create --quiet --yes --prefix $(OG_ORACLE)/llama --override-channels \
	    --channel conda-forge 'llama.cpp=*=cpu*'
	@touch $@

bench: zoo oracle $(ORACLE)/llama.installed $(VENV)/openvino.installed
	@scripts/install-packages $(TEST_PACKAGES)
	$(CONFIGURE) -DOG_BUILD_TESTS=ON
	$(COMPILE) --target opgraph python_package limits
	$(VENV)/bin/python -m bench.compare --build $(BUILD) --zoo $(ZOO) --threads $(THREADS) \
	    --rounds $(ROUNDS) $(if $(SUITES),--suites "$(SUITES)") $(MODELS)

bench-real: $(VENV)/models.installed
	@scripts/install-packages $(BUILD_PACKAGES)
	$(CONFIGURE)
	$(COMPILE) --target opgraph
	$(VENV)/bin/python -m bench.real_models --build $(BUILD) --threads $(THREADS) \
	    --rounds $(ROUNDS) $(REAL) $(MODELS)

.PHONY: bench-torch
bench-torch: $(VENV)/models.installed
	@scripts/install-packages $(TEST_PACKAGES) iproute2 util-linux
	$(CONFIGURE) -DOG_BUILD_TESTS=ON
	$(COMPILE) --target python_package
	PYTHONPATH=$(BUILD)/python $(VENV)/bin/python -m bench.pytorch --threads $(THREADS) \
	    $(if $(SUITES),--suites "$(SUITES)") $(MODELS)

bench-graphs:
	@scripts/install-packages $(BUILD_PACKAGES)
	$(CONFIGURE)
	$(COMPILE) --target graphs
	$(BUILD)/graphs $(BUILD)

bench-scaling: $(VENV)/test.installed
	@scripts/install-packages $(BUILD_PACKAGES)
	$(CONFIGURE)
	$(COMPILE) --target opgraph
	$(VENV)/bin/python -m bench.scaling --build $(BUILD)

bench-ray: $(VENV)/models.installed $(VENV)/ray.installed
	@scripts/install-packages $(TEST_PACKAGES) iproute2 util-linux
	$(CONFIGURE) -DOG_BUILD_TESTS=ON
	$(COMPILE) --target python_package
	$(VENV)/bin/python -m bench.ray_throughput --build $(BUILD) --rounds $(ROUNDS)

bench-server: zoo
	@scripts/install-packages $(TEST_PACKAGES)
	$(CONFIGURE) -DOG_BUILD_TESTS=ON
	$(COMPILE) --target python_package
	$(VENV)/bin/python -m bench.server --build $(BUILD) --zoo $(ZOO) $(MODELS)

gpu-build:
	$(CONFIGURE) -DOG_PYTHON=ON -DPython_EXECUTABLE="$$(command -v $(PYTHON))"
	$(COMPILE) --target opgraph python_package

gpu-check: gpu-build
	$(PYTHON) tests/models/gpu/check.py $(ENGINE)

gpu-bench: gpu-build
	$(PYTHON) -m bench.gpu --build $(BUILD) $(MODEL)

gpu-zoo: zoo gpu-build
	$(PYTHON) tests/models/gpu/check.py $(ENGINE) --zoo $(ZOO)

abi:
	@scripts/install-packages $(CLANG_PACKAGES) python3
	python3 scripts/list_abi.py

docs:
	@scripts/install-packages $(BUILD_PACKAGES)
	$(CONFIGURE)
	$(COMPILE) --target op_reference
	$(BUILD)/op_reference >docs/ops.md

backend-failures: $(VENV)/test.installed
	@scripts/install-packages $(TEST_PACKAGES)
	$(CONFIGURE) -DOG_BUILD_TESTS=ON
	$(COMPILE) --target python_package
	PYTHONPATH=$(BUILD)/python $(VENV)/bin/python tests/backend_suite.py

lint-packages: $(VENV)/lint.installed $(VENV)/models.installed $(VENV)/openvino.installed $(VENV)/ray.installed
	@scripts/install-packages $(LINT_PACKAGES)

lint: lint-packages
	$(CONFIGURE) -DOG_BUILD_TESTS=ON
	@clang-format --dry-run --Werror $(C_FILES)
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/ruff check
	$(VENV)/bin/mypy
	shellcheck .ci/run scripts/install-packages cli/completions/opgraph.bash
	@printf '%s\n' $(filter %.c,$(C_FILES)) | xargs -n 1 -P $(JOBS) clang-tidy --quiet -p $(BUILD)

format: $(VENV)/lint.installed
	@scripts/install-packages clang-format
	@clang-format -i $(C_FILES)
	$(VENV)/bin/ruff format

clean:
	rm -rf $(BUILD)

$(VENV)/bin/pip:
	@scripts/install-packages ca-certificates python3-venv
	python3 -m venv $(VENV)

$(VENV)/models.installed: requirements/test.txt
$(VENV)/openvino.installed: PIP_FLAGS := --no-deps
$(VENV)/%.installed: requirements/%.txt | $(VENV)/bin/pip
	$(VENV)/bin/pip install --quiet $(PIP_FLAGS) --requirement $<
	@touch $@
