# make install     under PREFIX, and all of that under DESTDIR if it is set
# make uninstall   removes what install put there
# make deb         builds a Debian package under build/; it needs no root

PREFIX ?= /usr/local
# Debian's zsh looks under /usr/share in a folder of its own.
ZSH_DIR ?= $(PREFIX)/share/zsh/$(if $(filter /usr,$(PREFIX)),vendor-completions,site-functions)

DOC_DIR   = $(PREFIX)/share/doc/tracer
MAN_PAGE  = $(PREFIX)/share/man/man1/tracer.1
BASH_FILE = $(PREFIX)/share/bash-completion/completions/tracer
DOCUMENTS := $(wildcard README.md docs/*.* docs/*/*.*)

.PHONY: install uninstall deb

install: all
	install -D -m 755 $(BUILD)/tracer '$(DESTDIR)$(PREFIX)/bin/tracer'
	install -D -m 644 $(BUILD)/manual/tracer.man '$(DESTDIR)$(MAN_PAGE)'
	install -D -m 644 $(BUILD)/manual/tracer.bash '$(DESTDIR)$(BASH_FILE)'
	install -D -m 644 $(BUILD)/manual/tracer.zsh '$(DESTDIR)$(ZSH_DIR)/_tracer'
	@set -e; for file in $(DOCUMENTS); do install -D -m 644 $$file '$(DESTDIR)$(DOC_DIR)'/$$file; done

uninstall:
	rm -f '$(DESTDIR)$(PREFIX)/bin/tracer' '$(DESTDIR)$(MAN_PAGE)' '$(DESTDIR)$(BASH_FILE)' \
	    '$(DESTDIR)$(ZSH_DIR)/_tracer'
	rm -rf '$(DESTDIR)$(DOC_DIR)'

DEB_DIR ?= $(BUILD)

deb: all
	@set -e; work=$$(mktemp -d); trap 'rm -rf "$$work"' EXIT; \
	    $(MAKE) -s --no-print-directory install PREFIX=/usr DESTDIR="$$work/debian/tracer"; \
	    cli/make-deb.sh "$$work" $(VERSION) '$(abspath $(DEB_DIR))'

# Clones the last commit, builds it from nothing and installs it: too slow for `make test`.
.PHONY: test-clone
test-clone:
	@$(MAKE) --no-print-directory e2e TESTS=tests/e2e/slow_clone.py
