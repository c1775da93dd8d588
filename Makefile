PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)
PIP := .venv/bin/python -m pip --quiet --disable-pip-version-check

# OpenMM's CUDA platform is a large download, so it is installed only where the toolkit is.
CUDA_MAJOR := $(shell nvcc --version 2>/dev/null | sed -n 's/.*release \([0-9]*\).*/\1/p')
CUDA_PACKAGE := $(if $(filter 12 13,$(CUDA_MAJOR)),"openmm[cuda$(CUDA_MAJOR)]")

SOURCES = $(shell git ls-files --cached --others --exclude-standard '*.cpp' '*.h' '*.cc')
# The force must not depend on the integrators. These files belong to the integrators or register them.
INTEGRATOR_FILES := */dynamics/* *Integrator.h *Step* *Replicas* *Kernel[FR]* *KernelConstants.cpp \
    *DriftHistory.h *Noise.h *OpenMMGridBody.h

.PHONY: demo test build sanitize lint format clean

demo: build
	.venv/bin/python examples/demo.py

test: BUILD_TESTS := ON
test: build
	.venv/bin/ctest --test-dir build --output-on-failure --parallel 2
	.venv/bin/python -m pytest --numprocesses 2 --dist loadfile

build: .venv/installed
	@echo "Compiling the plugin; the first build takes a few minutes."
	.venv/bin/python -m pip --disable-pip-version-check --verbose install --no-deps --no-build-isolation \
	    --editable . --config-settings=build-dir=build \
	    $(if $(BUILD_TESTS),--config-settings=cmake.define.GRIDBODY_BUILD_TESTS=ON)

sanitize: .venv/installed
	.venv/bin/cmake --preset sanitize --log-level WARNING
	.venv/bin/cmake --build build/sanitize --target TestGridBody OpenMMGridBodyReference OpenMMGridBodyCPU
	env -u GRIDBODY_REQUIRED_PLATFORMS .venv/bin/ctest --test-dir build/sanitize --output-on-failure --parallel 2

lint: BUILD_TESTS := ON
lint: build
	$(PIP) install --group lint
	@.venv/bin/clang-format --dry-run --Werror $(SOURCES)
	.venv/bin/ruff format --check
	.venv/bin/ruff check
	.venv/bin/mypy
	.venv/bin/lint-imports
	! git grep -nE '#include "(gridbody/(Rigid.*Integrator|StepSettings)\.h|.*dynamics/|HostStep)' \
	    -- openmmapi platforms $(INTEGRATOR_FILES:%=':!%')
	.venv/bin/run-clang-tidy.py -p build -quiet -hide-progress -clang-tidy-binary .venv/bin/clang-tidy \
	    -extra-arg=--gcc-install-dir=$(dir $(shell $(CXX) -print-libgcc-file-name)) \
	    $(addprefix -extra-arg=,-Xclang -analyzer-config -Xclang mode=shallow) \
	    -source-filter '(?!.*(native_wrap|_deps|GridBody-(scalar|portable|avx512)))'

format: .venv/installed
	$(PIP) install --group lint
	@.venv/bin/clang-format -i $(SOURCES)
	.venv/bin/ruff format

.venv/installed: pyproject.toml
	test -x .venv/bin/python || $(PYTHON) -m venv .venv
	$(PIP) install "pip>=25.1"
	.venv/bin/python -m pip install --group build --group test $(CUDA_PACKAGE)
	$(PIP) install --no-build-isolation --only-deps .
	touch $@

clean:
	rm -rf build .venv
