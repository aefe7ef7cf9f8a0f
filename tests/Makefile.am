# Each directory of src/ adds its unit tests to check_PROGRAMS.
TESTS = $(check_PROGRAMS) %D%/end-to-end
AM_TESTS_ENVIRONMENT = export TOMOLITH='$(abs_builddir)/tomolith' CC='$(CC)' \
	OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 \
	TOMOLITH_CAPABILITIES="$${TOMOLITH_CAPABILITIES-$$('$(srcdir)/%D%/detect-capabilities' .)}";

.PHONY: check-unit cmocka-is-missing
check-unit:
	$(MAKE) $(AM_MAKEFLAGS) check TESTS='$(check_PROGRAMS)'

if !HAVE_CMOCKA
needs_cmocka = check-am
$(needs_cmocka): cmocka-is-missing
cmocka-is-missing:
	@echo 'The tests need cmocka: install libcmocka-dev and run configure again.' >&2; exit 1
endif

# The whole directory, without what a build in the source tree leaves there
EXTRA_DIST += %D% pyproject.toml
dist-hook:
	chmod -R u+w $(distdir)
	cd $(distdir) && rm -f $(check_PROGRAMS) && find . \( -name '*.o' -o -name '*.log' \
		-o -name '*.trs' -o -name .deps -o -name .dirstamp -o -name __pycache__ \) \
		-prune -exec rm -rf {} +
