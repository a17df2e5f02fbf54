# Sourced by the other scripts, which set $root to the checkout.

venv="$root/.venv"

fail() {
    echo "$*" >&2
    exit 1
}

is_new_enough() {
    "$1" -c 'import sys; sys.exit(sys.version_info < (3, 11))' >/dev/null 2>&1
}

make_venv() {
    for python in python3 python python3.14 python3.13 python3.12 python3.11; do
        is_new_enough "$python" || continue
        echo "Making a virtual environment in $venv" >&2
        "$python" -m venv --clear "$venv" >&2 ||
            fail "Could not make a virtual environment. On Debian and Ubuntu, install python3-venv."
        return
    done
    fail "MRTR Inspector needs Python 3.11 or newer, and there is none on PATH."
}

# set_up [dev]: install into .venv unless it is current, and put it first on PATH.
set_up() {
    extras="${1:+[$1]}"
    stamp="$venv/installed"
    # An editable install records where the checkout is, so moving it counts as a change.
    wanted="$({ echo "$root"; cat "$root/pyproject.toml" "$root/scripts/constraints.txt"; } | cksum)"
    { is_new_enough "$venv/bin/python" && [ -x "$venv/bin/pip" ]; } || make_venv
    case "$(cat "$stamp" 2>/dev/null)" in
        "$wanted$extras" | "${wanted}[dev]") ;;
        *)
            echo "Installing MRTR Inspector and its dependencies" >&2
            (cd "$root" && "$venv/bin/python" -m pip install --quiet --disable-pip-version-check \
                --prefer-binary --constraint scripts/constraints.txt --editable ".$extras" >&2) ||
                fail "The installation failed; pip's message is above."
            echo "$wanted$extras" >"$stamp"
            ;;
    esac
    # Where Python is told not to write bytecode, every start would compile the package again.
    "$venv/bin/python" -m compileall -q "$root/inspector" >&2 || true
    export PATH="$venv/bin:$PATH"
}
