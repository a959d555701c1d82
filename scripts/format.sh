#!/bin/bash
# Reformats the C files in place.

set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/lib/packages.sh
source scripts/lib/packages.sh
# shellcheck source=scripts/lib/sources.sh
source scripts/lib/sources.sh

need_packages clang-format
sources c h | xargs clang-format -i
