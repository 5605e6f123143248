# make bench [ROWS='slices upload/*'] [BENCH_ARGS='--list | --readme | --out DIR | --fake']

COPYBENCH := $(BUILD)/bench/copybench
ROWS ?=
BENCH_ARGS ?=

.PHONY: bench bench-programs
bench: bench-programs $(if $(filter --fake,$(BENCH_ARGS)),$(BUILD)/fakecuda/libcuda.so.1)
	$(Q)$(PYTHON) tools/bench/run.py --build=$(BUILD) $(BENCH_ARGS) $(foreach row,$(ROWS),'$(row)')

bench-programs: all $(COPYBENCH)
test-programs gpu-programs: $(COPYBENCH)

$(COPYBENCH): $(call objects,$(wildcard tools/bench/native/*.c)) $(BUILD)/libsupport.a
	@mkdir -p $(@D)
	$(call show,LD,$@) $(CC) $(ALL_LDFLAGS) -o $@ $^ -ldl -lm
