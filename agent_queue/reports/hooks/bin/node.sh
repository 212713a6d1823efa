# A script such as `NODE_OPTIONS=--experimental-vm-modules jest` has dropped our hook.
without "${NODE_OPTIONS-}" "$aq_our_NODE_OPTIONS" ' '
export NODE_OPTIONS="$aq_our_NODE_OPTIONS${aq_rest:+ $aq_rest}"
exec node "$@"
