# Builds that load on any Linux with glibc 2.28 or later, whatever the build machine has.
#   release, test-release   this machine's processor, into $(BUILD)/release
#   release-aarch64, test-aarch64   cross-built, into $(BUILD)/aarch64; tested under qemu
# Overridable: SYSROOT, AARCH64_SYSROOT, AARCH64_CC, JANSSON_ARCHIVE, JANSSON_LICENSE.

SYSROOTS ?= .deps/sysroots
SYSROOT ?= $(SYSROOTS)/$(shell uname -m)
AARCH64_SYSROOT ?= $(SYSROOTS)/aarch64
AARCH64_CC ?= aarch64-linux-gnu-gcc
JANSSON_ARCHIVE ?= $(shell $(CC) -print-file-name=libjansson.a)
JANSSON_LICENSE ?= /usr/share/doc/libjansson-dev/copyright

# $(call sysroot_make,COMPILER,SYSROOT,BUILD). A distribution's compiler puts its own C library's
# headers, start files and libraries ahead of --sysroot, so each is named as well.
sysroot_make = BUILD=$(3) CC='$(1)' SANITIZE= CFLAGS='-O2 -fstack-protector-strong' \
	CPPFLAGS='--sysroot=$(2) -nostdinc -isystem $(shell $(1) -print-file-name=include) \
		-isystem $(2)/usr/include' \
	LDFLAGS='--sysroot=$(2) -B$(2)/usr/lib64 -L$(2)/usr/lib64 -L$(2)/lib64 \
		-Wl,-rpath-link,$(2)/lib64'

RELEASE_HEADERS := $(BUILD)/release/include
RELEASE_FLAGS = $(call sysroot_make,$(CC),$(abspath $(SYSROOT)),$(BUILD)/release) \
	JANSSON_CFLAGS='-isystem $(RELEASE_HEADERS)' JANSSON_LIBS='$(JANSSON_ARCHIVE)'
AARCH64_FLAGS = $(call sysroot_make,$(AARCH64_CC),$(abspath $(AARCH64_SYSROOT)),$(BUILD)/aarch64)
PORTABLE_PROGRAMS = loading-programs $(1)/fakecuda/libcuda.so.1
PORTABLE_TESTS = $(PYTEST) $(PYTEST_PARALLEL) tests/loading --release -m portable

.PHONY: release test-release release-aarch64 aarch64-programs test-aarch64 sysroots
sysroots: | $(SYSROOT) $(AARCH64_SYSROOT)

release: $(RELEASE_HEADERS)/jansson.h $(BUILD)/release/LICENSE.jansson | $(SYSROOT)
	$(Q)$(MAKE) $(RELEASE_FLAGS) library command

test-release: release
	$(Q)$(MAKE) $(RELEASE_FLAGS) $(call PORTABLE_PROGRAMS,$(BUILD)/release)
	$(Q)$(PORTABLE_TESTS) --build=$(BUILD)/release --sysroot=$(abspath $(SYSROOT))
	$(Q)$(PORTABLE_TESTS) --build=$(BUILD)/release

release-aarch64: | $(AARCH64_SYSROOT)
	$(Q)$(MAKE) $(AARCH64_FLAGS) library

# The command is not cross-built: that would need Jansson for the other processor.
aarch64-programs: release-aarch64
	$(Q)$(MAKE) $(AARCH64_FLAGS) $(call PORTABLE_PROGRAMS,$(BUILD)/aarch64)

test-aarch64: aarch64-programs
	$(Q)$(PORTABLE_TESTS) --build=$(BUILD)/aarch64 --sysroot=$(abspath $(AARCH64_SYSROOT)) \
		-k 'not the_command'

# Copied, because their own folder holds this machine's C library headers too.
$(RELEASE_HEADERS)/jansson.h:
	@test -f '$(JANSSON_ARCHIVE)' || { echo 'make release: no libjansson.a;' \
		'run `make deps`, or set JANSSON_ARCHIVE' >&2; exit 1; }
	@mkdir -p $(@D)
	$(call show,CP,$@) cp $$($(CC) $(JANSSON_CFLAGS) -M -include jansson.h -x c /dev/null | \
		grep -oE '[^ ]*/jansson(_config)?\.h') $(@D)

# The command contains Jansson, whose licence asks that this notice go with it.
$(BUILD)/release/LICENSE.jansson: | $(RELEASE_HEADERS)/jansson.h
	$(call show,CP,$@) cp '$(JANSSON_LICENSE)' $@

$(SYSROOTS)/%:
	$(call show,FETCH,$@) tools/release/fetch-sysroot.sh $* $@
