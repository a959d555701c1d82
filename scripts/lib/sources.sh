# shellcheck shell=bash

# Lists the files below the current directory whose names end in .$1 or .$2.
sources() {
	find . -name .git -prune -o -type f \( -name "*.$1" -o -name "*.${2-$1}" \) -print | sort
}
