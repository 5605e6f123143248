# What the C test programs, the benchmark and the GPU-less demo share. Include its headers by
# relative path, and link $(BUILD)/libsupport.a and -ldl.

SUPPORT_OBJECTS := $(call objects,$(wildcard tests/support/*.c tests/support/*.S))

$(BUILD)/libsupport.a: $(SUPPORT_OBJECTS)
	$(call show,AR,$@) rm -f $@ && $(AR) rcs $@ $^

$(call objects,tests/support/kernels_ptx.S): tests/support/kernels.ptx
