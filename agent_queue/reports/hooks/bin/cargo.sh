# Cargo's output names files from the folder that it runs in, so that folder is noted.
withdraw
aq_place=$PWD aq_previous='' aq_tests=''
for aq_argument do
  case $aq_previous=$aq_argument in
    --manifest-path=*) aq_place=$PWD/${aq_argument%Cargo.toml} ;;
    *=--manifest-path=*) aq_place=${aq_argument#*=} aq_place=$PWD/${aq_place%Cargo.toml} ;;
    *=test | *=t) aq_tests=1 ;;
  esac
  aq_previous=$aq_argument
done
if [ -n "$aq_tests" ]; then
  { printf '%s\n' "$aq_place" "$PWD" >>"$aq_folder/results/cargo"; } 2>/dev/null
fi
# Cargo cannot be given files, but it can go on after a target has failed.
if [ -e "$aq_folder/only.json" ] && [ "${1-}" = test ]; then
  case " $* " in
    *" --no-fail-fast "*) ;;
    *) shift && set -- test --no-fail-fast "$@" ;;
  esac
  if [ -e "$aq_folder/only.cargo" ]; then
    case " $* " in
      *" -- "*) ;;
      *) set -- "$@" -- ;;
    esac
    # The names hold only letters, digits, underscores and colons.
    set -- "$@" --exact $(cat "$aq_folder/only.cargo")
  fi
fi
exec cargo "$@"
