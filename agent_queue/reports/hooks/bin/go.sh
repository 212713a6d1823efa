# Runs `go test` with -json, keeps the events, and prints what the plain command would have printed.
# GOFLAGS=-json is no way to do this, since it makes `go vet` pass code that it rejects.
withdraw
case ${1-}/${3-} in
  test/* | -C/test) ;;
  *) exec go "$@" ;;
esac

# The style is "local" when no package is named, in which case Go also shows what passing tests
# print.
aq_style=local aq_verbose='' aq_json='' aq_previous=''
for aq_argument in ${GOFLAGS-} "$@"; do
  case $aq_argument in --*) aq_argument=${aq_argument#-} ;; esac
  case ${aq_argument%%=*} in
    -args) break ;;
    -c | -n | -x | -h | -help | -list | -bench | -fuzz | -test.*) exec go "$@" ;;
    -json) aq_json=$aq_argument ;;
    -v) aq_verbose=$aq_argument ;;
    -* | test) ;;
    *)
      case $aq_previous in
        -C | -run | -skip | -count | -timeout | -tags | -p | -parallel | -coverprofile | -covermode | -coverpkg) ;;
        *) aq_style=packages ;;
      esac
      ;;
  esac
  aq_previous=$aq_argument
done

# The first line of this file is a pattern for the chosen tests, and the others are the folders of
# their packages. Tests that are chosen by name have their packages' import paths in packages.go
# instead.
if [ -e "$aq_folder/only.go" ]; then
  aq_here=$(pwd -P)
  for aq_argument do
    shift
    if [ "$aq_argument" != ./... ]; then
      set -- "$@" "$aq_argument"
      continue
    fi
    while IFS= read -r aq_line; do
      case $aq_line/ in "$aq_here"/*) set -- "$@" ".${aq_line#"$aq_here"}" ;; esac
    done <"$aq_folder/only.go"
    if [ -e "$aq_folder/packages.go" ]; then
      for aq_line in $(go list -e ./... | grep -Fxf "$aq_folder/packages.go"); do set -- "$@" "$aq_line"; done
    fi
  done
  # A pass from the cache would not show a flaky test, and the whole check runs vet.
  if [ -e "$aq_folder/packages.go" ]; then set -- "$@" -count=1 -vet=off; fi
  IFS= read -r aq_line <"$aq_folder/only.go"
  set -- "$@" -failfast=false -run "$aq_line"
fi

aq_events=$aq_folder/results/$$.go
if [ "$aq_json" = -json=false ] || ! { command -v awk && command -v tee && true >>"$aq_events"; } >/dev/null 2>&1; then
  exec go "$@"
fi

run() {
  if [ "$1" = -C ]; then
    aq_place=$2
    shift 3
    go -C "$aq_place" test -json "$@"
  elif [ "${2-}" = -C ]; then
    aq_place=$3
    shift 3
    go test -C "$aq_place" -json "$@"
  else
    shift
    go test -json "$@"
  fi
}

show() {
  if [ -n "$aq_json" ]; then
    cat
  else
    LC_ALL=C awk -v style="$aq_style" -v verbose="${aq_verbose%-v=false}" -f "$aq_folder/bin/go.awk"
  fi
}

# A pipeline has the status of its last command, so Go's comes back on a descriptor of its own.
{ aq_status=$({ { run "$@" 8>&- 9>&-; echo $? >&8; } | tee -a "$aq_events" 2>/dev/null | show >&9; } 8>&1); } 9>&1
exit "${aq_status:-1}"
