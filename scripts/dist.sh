#!/bin/bash
# Packs the last commit as a PGXN archive into dist/, or $DIST.

# shellcheck source=scripts/lib/sandbox.sh
source "$(dirname "$0")/lib/sandbox.sh"

dist=$(realpath -m "${DIST:-$checkout/dist}")

need_packages git perl
cd "$checkout"
name=$(git show HEAD:META.json |
	perl -MJSON::PP -0777 -ne 'print join "-", @{ decode_json($_) }{qw(name version)}')
git diff --quiet HEAD || echo 'Uncommitted changes are left out of the archive.' >&2
mkdir -p "$dist"
git archive --prefix="$name/" --output="$dist/$name.zip" HEAD
echo "$dist/$name.zip"
