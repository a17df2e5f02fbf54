# Sourced after setup.sh. Browser tests are never skipped, so no Chromium is an error.

# Prints the first of its arguments that starts. Being there is not enough: libraries may be missing.
first_working() {
    for browser in "$@"; do
        if "$browser" --version >/dev/null 2>&1; then
            command -v "$browser"
            return
        fi
    done
    return 1
}

chromium_on_path() {
    first_working "$package" chromium chromium-browser google-chrome google-chrome-stable
}

# Playwright's API has no path for the shell, but its installer names the folder.
shell_from_playwright() {
    python -m playwright install --only-shell chromium >&2 || return
    folder="$(python -m playwright install --dry-run --only-shell chromium |
        sed -n 's/^ *Install location: *\(.*headless_shell.*\)/\1/p')"
    first_working "$folder"/*/chrome-headless-shell
}

chromium_from_playwright() {
    if [ "$package" = chromium-headless-shell ]; then
        shell_from_playwright
        return
    fi
    python -m playwright install --no-shell chromium >&2 || return
    first_working "$(python -c '
from playwright.sync_api import sync_playwright
with sync_playwright() as playwright:
    print(playwright.chromium.executable_path)')"
}

chromium_from_debian() {
    command -v apt-get >/dev/null || return
    echo "Installing Debian's $package package" >&2
    as_root=""
    [ "$(id -u)" = 0 ] || as_root=sudo
    $as_root apt-get update -qq >&2
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$package" >&2 && chromium_on_path
}

# export_chromium [PACKAGE]: prefer this build, which is named as Debian names it and its program.
export_chromium() {
    package="${1:-chromium}"
    if [ -n "${MRTR_CHROMIUM:-}" ]; then
        found="$(first_working "$MRTR_CHROMIUM")" || fail "MRTR_CHROMIUM is $MRTR_CHROMIUM, which does not start."
    else
        found="$(chromium_on_path || chromium_from_playwright || chromium_from_debian)" ||
            fail "Could not find or install Chromium. Install it, or set MRTR_CHROMIUM to its path."
    fi
    export MRTR_CHROMIUM="$found"
}
