libtomolith_a_SOURCES += \
	%D%/json.c %D%/json.h
