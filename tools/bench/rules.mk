COPYBENCH := $(BUILD)/bench/copybench

.PHONY: bench-programs
bench-programs: library $(COPYBENCH)
test-programs gpu-programs: $(COPYBENCH)

$(COPYBENCH): $(call objects,$(wildcard tools/bench/native/*.c)) $(BUILD)/libsupport.a
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -o $@ $^ -ldl
