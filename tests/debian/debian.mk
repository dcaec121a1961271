# make test-debian   the README's commands in clean roots of Debian 12 and 13 (as root)
# RELEASES=trixie picks one; GOALS=demo leaves the tests out.

RELEASES ?= bookworm trixie
GOALS    ?= demo test
# What is fetched from other releases of Debian. It outlives `make clean`.
DOWNLOADS ?= $(HOME)/.cache/tracer

NEEDS_test-debian := debian

.PHONY: test-debian
test-debian: | $(CHECKED)
	@set -e; for release in $(RELEASES); do \
	    tests/debian/clean-root make '$(DOWNLOADS)'/$$release $$release; \
	    for goal in $(GOALS); do \
	        echo "==== $$release: sudo make deps $$goal ===="; \
	        tests/debian/clean-root run '$(DOWNLOADS)'/$$release "sudo make deps $$goal"; \
	    done; \
	done
