# Packages. Overridable: prefix, DESTDIR, LDCONFIG, DIST.
# The layout under the prefix is fixed, because the command looks for the library in ../lib.

prefix ?= /usr/local
LDCONFIG ?= ldconfig -X
DIST ?= dist
PYTHON ?= python3

# Through the environment, so that no character in a path means anything to the shell.
install uninstall: export INSTALL_PREFIX = $(prefix)
install uninstall: export INSTALL_DESTDIR = $(DESTDIR)
install uninstall: export INSTALL_LDCONFIG = $(LDCONFIG)

.PHONY: install uninstall wheel
install: all
	$(Q)sh tools/packaging/install.sh install $(LIBRARY) $(if $(HAVE_JANSSON),$(COMMAND))

uninstall:
	$(Q)sh tools/packaging/install.sh uninstall

wheel: release
	$(call show,WHEEL,$(DIST)) WHEEL_RELEASE_DIR="$(abspath $(BUILD))/release" \
		$(PYTHON) -m pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir "$(DIST)" .
	@ls "$(DIST)"/feedshim-$(VERSION)-*.whl
