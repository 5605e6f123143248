# The library is built here; each folder under tools/, tests/ and examples/ adds its own rules
# through a rules.mk. Overridable: CC, CFLAGS, CPPFLAGS, LDFLAGS, BUILD, SANITIZE, WERROR, PYTHON.
# V=1 prints whole commands.

VERSION := 0.3.0
BUILD ?= build
CFLAGS ?= -O2 -g
SANITIZE ?=
WERROR ?=

SANITIZE_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all \
	-fno-omit-frame-pointer -DFEEDSHIM_CHECKED)
ALL_CPPFLAGS = -D_GNU_SOURCE -DFEEDSHIM_VERSION='"$(VERSION)"' -Ishim $(CPPFLAGS)
ALL_CFLAGS = -std=c11 -Wall -Wextra $(if $(WERROR),-Werror) -pthread -fPIC -fvisibility=hidden \
	$(SANITIZE_FLAGS) $(CFLAGS)
ALL_LDFLAGS = -pthread $(SANITIZE_FLAGS) $(LDFLAGS)

# A command that makes a file starts with $(call show,VERB,FILE), which prints one short line in its
# place. Other commands start with $(Q).
SILENT := $(findstring s,$(firstword -$(MAKEFLAGS)))
Q := $(if $(filter 1,$(V)),,@)
show = $(Q)$(if $(SILENT),,$(if $(Q),printf '  %-6s %s\n' $(1) '$(subst ','\'',$(2))';))

# $(call objects,SOURCES)
objects = $(patsubst %,$(BUILD)/obj/%.o,$(basename $(1)))

LIBRARY := $(BUILD)/libfeedshim.so
COMMON_OBJECTS := $(call objects,$(wildcard shim/common/*.c shim/report/*.c))
LIBRARY_OBJECTS := $(call objects,$(wildcard shim/*/*.c shim/*/*/*.c shim/*/*.S))

.PHONY: all library clean
.DELETE_ON_ERROR:
all: library
	$(if $(SILENT),,@echo 'Built $(LIBRARY)$(if $(HAVE_JANSSON), and $(COMMAND)) ($(VERSION))')
library: $(LIBRARY)

# No stub or jump table: each would be one more page for a hook to touch.
$(LIBRARY_OBJECTS): ALL_CFLAGS += -fno-plt -fno-jump-tables

$(LIBRARY): $(LIBRARY_OBJECTS) shim/exports.map
	$(call show,LD,$@) $(CC) -shared $(ALL_LDFLAGS) -Wl,--version-script=shim/exports.map \
		-Wl,-soname,libfeedshim.so -Wl,-z,now,-z,relro,-z,nodelete,-z,noexecstack \
		$(if $(SANITIZE),,-Wl,-z,defs) -o $@ $(LIBRARY_OBJECTS) -ldl

# Objects depend on this file for its flags and the version.
$(BUILD)/obj/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(call show,CC,$<) $(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

# The DataLoader layer's Python is embedded in the library.
DATALOADER_PYTHON := $(sort $(wildcard shim/dataloader/*.py shim/dataloader/*/*.py))
$(BUILD)/obj/shim/dataloader/sources.o: $(DATALOADER_PYTHON)
$(BUILD)/obj/shim/dataloader/sources.o: ASSEMBLER_FLAGS = \
	-DDATALOADER_FILES='$(DATALOADER_PYTHON:shim/dataloader/%="%")'

$(BUILD)/obj/%.o: %.S
	@mkdir -p $(@D)
	$(call show,AS,$<) $(CC) $(ALL_CPPFLAGS) $(ASSEMBLER_FLAGS) $(CFLAGS) -c -o $@ $<

clean:
	$(call show,RM,$(BUILD)) rm -rf $(BUILD)

include $(wildcard tests/rules.mk tests/*/rules.mk tools/*/rules.mk examples/rules.mk)
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
