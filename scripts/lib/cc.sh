#!/bin/bash
# gcc, for a PostgreSQL that was configured with another compiler and C library.

arguments=()
for argument; do
	# gcc knows this warning only since 14.
	[[ $argument == -Wmissing-variable-declarations ]] || arguments+=("$argument")
done
exec gcc -idirafter "${0%/*}/include" "${arguments[@]}"
