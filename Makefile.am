AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(srcdir)/src --embed-dir=$(srcdir)/kernels \
	$(DEPENDENCY_CFLAGS) $(CMOCKA_CFLAGS)
AM_CFLAGS = -std=c23 -pthread -Wall -Wextra -Wshadow -Wvla -Wstrict-prototypes -Wmissing-prototypes \
	$(WERROR)
LDADD = libtomolith.a $(DEPENDENCY_LIBS) $(CMOCKA_LIBS)

bin_PROGRAMS = tomolith
tomolith_SOURCES =
tomolith_LDADD = libtomolith.a $(DEPENDENCY_LIBS)
noinst_LIBRARIES = libtomolith.a
libtomolith_a_SOURCES =
check_PROGRAMS =
EXTRA_DIST = CHANGELOG.md README.md doc kernels packaging scripts
CLEANFILES =

include src/base/Makefile.am
include src/json/Makefile.am
include src/comm/Makefile.am
include src/h5/Makefile.am
include src/image/Makefile.am
include src/job/Makefile.am
include src/device/Makefile.am
include src/scan/Makefile.am
include src/geometry/Makefile.am
include src/input/Makefile.am
include src/preprocess/Makefile.am
include src/reconstruct/Makefile.am
include src/center/Makefile.am
include src/pipeline/Makefile.am
include src/output/Makefile.am
include src/driver/Makefile.am
include src/phantom/Makefile.am
include src/service/Makefile.am
include src/bench/Makefile.am
include src/cli/Makefile.am
include tests/Makefile.am

# For scripts/lint
.PHONY: tidy
tidy:
	clang-tidy-22 --quiet $(FILE) -- -fno-caret-diagnostics $(DEFS) -I. $(AM_CPPFLAGS) \
		$(CPPFLAGS) $(AM_CFLAGS)
