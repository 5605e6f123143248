# The feedshim command. Overridable: JANSSON_CFLAGS, JANSSON_LIBS.

JANSSON_CFLAGS ?= $(shell pkg-config --cflags jansson 2>/dev/null)
JANSSON_LIBS ?= $(shell pkg-config --libs jansson 2>/dev/null || echo -ljansson)
HAVE_JANSSON := $(shell $(CC) $(CPPFLAGS) $(CFLAGS) $(JANSSON_CFLAGS) -include jansson.h \
	-fsyntax-only -x c /dev/null 2>/dev/null && echo yes)
JANSSON_HINT := it needs Jansson (libjansson-dev on Debian and Ubuntu, jansson-devel on Fedora)

COMMAND := $(BUILD)/feedshim
COMMAND_OBJECTS := $(call objects,$(wildcard tools/feedshim/*.c tools/feedshim/*/*.c))

$(COMMAND_OBJECTS): ALL_CPPFLAGS += -Itools/feedshim $(JANSSON_CFLAGS)

# An archive, so that the command takes only the shared modules that it calls.
$(BUILD)/obj/libcommon.a: $(COMMON_OBJECTS)
	$(call show,AR,$@) rm -f $@ && $(AR) qcs $@ $^

.PHONY: command command-skipped
ifeq ($(HAVE_JANSSON),yes)
all: command
command: $(COMMAND)
test-programs: command

$(COMMAND): $(COMMAND_OBJECTS) $(BUILD)/obj/libcommon.a
	$(call show,LD,$@) $(CC) $(ALL_LDFLAGS) -o $@ $^ $(JANSSON_LIBS) -ldl -lm
else
all: command-skipped
command-skipped: library
	@echo 'Skipped the feedshim command: $(JANSSON_HINT).' >&2
	@echo 'The library works without it: LD_PRELOAD=$(LIBRARY)' >&2
command:
	@echo 'Cannot build the feedshim command: $(JANSSON_HINT).' >&2
	@false
endif
