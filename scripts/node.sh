# Finds or installs Node 22, and npm packages. Source it after setup.sh.
tools="$root/.interop"

is_node_22() {
    "$1" -e 'process.exit(parseInt(process.versions.node) >= 22 ? 0 : 1)' >/dev/null 2>&1
}

find_node() {
    if [ -n "${MRTR_NODE:-}" ]; then
        is_node_22 "$MRTR_NODE" || fail "MRTR_NODE is $MRTR_NODE, which is not Node 22 or newer."
        node="$MRTR_NODE"
    elif is_node_22 node; then
        node=node
    else
        node="$tools/node/bin/node"
        is_node_22 "$node" || install_node
    fi
    MRTR_NODE="$("$node" -p process.execPath)"
    export MRTR_NODE
}

install_node() {
    command -v micromamba >/dev/null ||
        fail "This needs Node 22 or newer. Put it on PATH, name it in MRTR_NODE, or install micromamba."
    echo "Installing Node 22 in $tools/node" >&2
    rm -rf "$tools/node"
    micromamba create --quiet --yes --prefix "$tools/node" --override-channels -c conda-forge nodejs=22 >&2 ||
        fail "Could not install Node 22; micromamba's message is above."
}

# unless_current STAMP FILE INSTALL: runs INSTALL, unless it last succeeded with this FILE in this checkout.
unless_current() {
    current="$({ echo "$root"; cat "$2"; } | cksum)"
    [ "$(cat "$1" 2>/dev/null)" != "$current" ] || return 0
    "$3" >&2 || fail "Could not install $2; the message is above."
    echo "$current" >"$1"
}

# Installs $peers/package.json.
install_npm_packages() (
    echo "Installing the npm packages in $peers/node_modules"
    cd "$peers" && PATH="$(dirname "$MRTR_NODE"):$PATH" \
        npm install --no-package-lock --ignore-scripts --no-audit --no-fund --no-update-notifier --loglevel error
)
