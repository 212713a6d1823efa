# The start of every shim. The lines above set $aq_program, $aq_folder and our entry in each
# variable. The prefix keeps us from changing a variable that the command has exported.

# without VALUE ENTRY SEPARATOR leaves the value without that entry in $aq_rest.
without() {
  aq_rest=$3$1$3
  while :; do
    case $aq_rest in
      *"$3$2$3"*) aq_rest=${aq_rest%%"$3$2$3"*}$3${aq_rest#*"$3$2$3"} ;;
      *) break ;;
    esac
  done
  aq_rest=${aq_rest#"$3"}
  aq_rest=${aq_rest%"$3"}
}

# Takes our entries out of the environment, so that no runner that a test starts will report.
withdraw() {
  without "${PYTHONPATH-}" "$aq_our_PYTHONPATH" :
  if [ -n "$aq_rest" ]; then PYTHONPATH=$aq_rest; else unset PYTHONPATH; fi
  without "${NODE_OPTIONS-}" "$aq_our_NODE_OPTIONS" ' '
  if [ -n "$aq_rest" ]; then NODE_OPTIONS=$aq_rest; else unset NODE_OPTIONS; fi
}

# The real program must not find us again, and Go's test cache depends on PATH.
without "$PATH" "$aq_our_PATH" :
PATH=$aq_rest
