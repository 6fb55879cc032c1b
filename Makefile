# `make demo` renders the built-in scene to ao.png, and `make test` tests the library, the program and the examples.

# `make test FEATURES=window,eframe` tests the viewer, the eframe example and wgpu 30 beside 31 too.
FEATURES ?= cli
# Tests whose names hold one of these words are left out.
WITHOUT ?=
# The examples that write a picture.
EXAMPLES := $(filter-out eframe,$(patsubst examples/%/main.rs,%,$(wildcard examples/*/main.rs)))
PICTURES := $(or $(CARGO_TARGET_DIR),target)/pictures

# Where the Vulkan loader looks for drivers, unless its variables name one.
DRIVER_DIRS := /etc /usr/share /usr/local/share $(HOME)/.local/share
DRIVERS := $(VK_DRIVER_FILES)$(VK_ICD_FILENAMES)$(wildcard $(DRIVER_DIRS:=/vulkan/icd.d/*.json))
SUDO = $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: demo test web driver

demo: driver
	cargo run --release --example ao

test: driver
	cargo test --features $(FEATURES) --no-fail-fast -- $(WITHOUT:%=--skip %)
	mkdir -p "$(PICTURES)"
	for example in $(EXAMPLES); do \
		cargo run --quiet --features $(FEATURES) --example $$example -- \
			--size 64x36 --samples 2 --out "$(PICTURES)/$$example.png" || exit; \
	done
	cargo run --quiet --features $(FEATURES) --example shadows -- \
		--size 64x36 --samples 2 --out "$(PICTURES)/real_time.png" --real-time
	cargo run --quiet --features $(FEATURES) --example shadows -- \
		--size 64x36 --samples 2 --out "$(PICTURES)/shadows.png" --capture "$(PICTURES)/shadows.xrq"
	cargo run --quiet --features $(FEATURES) -- inspect "$(PICTURES)/shadows.xrq" | grep ' same, 0 different, 0 unchecked'

# The web example, into web/orbit/pkg. It needs Rust's wasm32-unknown-unknown target.
WEB_PROFILE := release
WEB_TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
WEB_CARGO := --manifest-path web/Cargo.toml --target-dir "$(WEB_TARGET)"
web:
	cargo build $(WEB_CARGO) --target wasm32-unknown-unknown --profile $(WEB_PROFILE)
	cargo run $(WEB_CARGO) --package bindgen --example bindgen -- \
		"$(WEB_TARGET)/wasm32-unknown-unknown/$(WEB_PROFILE:dev=debug)/orbit.wasm" web/orbit/pkg

driver:
ifeq ($(DRIVERS),)
ifneq ($(wildcard /etc/debian_version),)
	@echo "No Vulkan driver was found: installing mesa-vulkan-drivers, whose lavapipe runs on any processor."
	$(SUDO) apt-get update
	$(SUDO) apt-get install --yes --no-install-recommends mesa-vulkan-drivers
endif
endif
