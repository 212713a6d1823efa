# Node's permission model would refuse to load our hook, and tests with no isolation start before it
# has loaded.
case " $* ${NODE_OPTIONS-} " in
  *" --permission "* | *" --experimental-permission "* | *"-test-isolation=none "*)
    withdraw
    exec node "$@"
    ;;
esac

# A script such as `NODE_OPTIONS=--experimental-vm-modules jest` has dropped our hook.
without "${NODE_OPTIONS-}" "$aq_our_NODE_OPTIONS" ' '
export NODE_OPTIONS="$aq_our_NODE_OPTIONS${aq_rest:+ $aq_rest}"
exec node "$@"
