$(BUILD)/command/rank: $(call objects,tests/command/rank.c) $(BUILD)/libsupport.a
	@mkdir -p $(@D)
	$(call show,LD,$@) $(CC) $(ALL_LDFLAGS) -o $@ $^ -ldl

test-programs: $(BUILD)/command/rank
