# What several of these scripts need. They source it, and have a folder `scratch`.

# Installs these Debian packages, unless all are there.
need_packages() {
    ! dpkg -s "$@" >/dev/null 2>&1 || return 0
    local as_root=$([ "$(id -u)" = 0 ] || echo sudo)
    $as_root apt-get update -qq
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

quietly() { "$@" >"$scratch/log" 2>&1 || { cat "$scratch/log" && return 1; }; }

# The MPS exporter left an operand out of one file (docs/payloads.md), so that file must be refused, and it alone.
all_but_one_pass() {
    "$@" | tee "$scratch/corpus.log" || true
    grep -q '^features/encoder-mps-fp16: InvalidProgram' "$scratch/corpus.log"
    grep -qE '^[0-9]+ passed, 1 failed$' "$scratch/corpus.log"
}
