# The library is built here; each folder under tools/, tests/ and examples/ adds its own rules
# through a rules.mk. Overridable: CC, CFLAGS, CPPFLAGS, LDFLAGS, BUILD, SANITIZE, WERROR, PYTHON.

VERSION := 0.1.0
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

# $(call objects,SOURCES)
objects = $(patsubst %,$(BUILD)/obj/%.o,$(basename $(1)))

LIBRARY := $(BUILD)/libfeedshim.so
COMMON_OBJECTS := $(call objects,$(wildcard shim/common/*.c shim/report/*.c))
LIBRARY_OBJECTS := $(call objects,$(wildcard shim/*/*.c shim/*/*/*.c shim/*/*.S))

.PHONY: all library clean
.DELETE_ON_ERROR:
all: library
library: $(LIBRARY)

# No stub or jump table: each would be one more page for a hook to touch.
$(LIBRARY_OBJECTS): ALL_CFLAGS += -fno-plt -fno-jump-tables

$(LIBRARY): $(LIBRARY_OBJECTS) shim/exports.map
	$(CC) -shared $(ALL_LDFLAGS) -Wl,--version-script=shim/exports.map -Wl,-soname,libfeedshim.so \
		-Wl,-z,now,-z,relro,-z,nodelete,-z,noexecstack $(if $(SANITIZE),,-Wl,-z,defs) \
		-o $@ $(LIBRARY_OBJECTS) -ldl

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/obj/%.o: %.S
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(CFLAGS) -c -o $@ $<

clean:
	rm -rf $(BUILD)

include $(wildcard tests/rules.mk tests/*/rules.mk tools/*/rules.mk examples/rules.mk)
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
