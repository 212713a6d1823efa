# A command such as `PYTHONPATH=src pytest` has dropped our hook.
without "${PYTHONPATH-}" "$aq_our_PYTHONPATH" :
export PYTHONPATH="$aq_our_PYTHONPATH${aq_rest:+:$aq_rest}"
exec pytest "$@"
