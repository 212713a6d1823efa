# Turns the events of `go test -json` back into the output of a plain `go test`.

function field(name,    start, rest) {
  start = index($0, "\"" name "\":\"")
  if (!start) return ""
  rest = substr($0, start + length(name) + 4)
  match(rest, /^([^"\\]|\\.)*/)
  return substr(rest, 1, RLENGTH)
}

function unescaped(text,    result, at, code) {
  result = ""
  while ((at = index(text, "\\"))) {
    code = substr(text, at + 1, 1)
    if (code == "u") code = substr(text, at + 1, 5)
    result = result substr(text, 1, at - 1) (code in ESCAPES ? ESCAPES[code] : "\\" code)
    text = substr(text, at + 1 + length(code))
  }
  return result text
}

# Prints the lines that the test logged, which a plain run shows below its verdict.
function show_logs(key,    number) {
  for (number = 1; number <= log_count[key]; number++) printf "%s", unescaped(logs[key, number])
  drop_logs(key)
}

function drop_logs(key,    number) {
  for (number = 1; number <= log_count[key]; number++) delete logs[key, number]
  delete log_count[key]
}

function end_package(package, has_failed,    number, key, text) {
  for (number = 1; number <= line_count[package]; number++) {
    text = lines[package, number]
    if (has_failed || style == "local" || text ~ /^(ok  |\?   )?\\t.*(\\t|coverage: )/) {
      printf "%s", unescaped(text)
      if ((package, number) in owners) show_logs(owners[package, number])
    }
    delete lines[package, number]
    delete owners[package, number]
  }
  delete line_count[package]
  # A test that crashed or timed out has logs and no verdict.
  if (has_failed) for (key in log_count) if (index(key, package SUBSEP) == 1) show_logs(key)
  fflush()
}

BEGIN {
  ESCAPES["n"] = "\n"; ESCAPES["t"] = "\t"; ESCAPES["r"] = "\r"; ESCAPES["\""] = "\""; ESCAPES["\\"] = "\\"
  ESCAPES["u003c"] = "<"; ESCAPES["u003e"] = ">"; ESCAPES["u0026"] = "&"; ESCAPES["u001b"] = "\033"
}

!/^\{"/ {
  print
  if (/^FAIL/) failed = 1
  next
}

/"Action":"(run|pause|cont|start)"/ { next }

/"Action":"build-output"/ {
  printf "%s", unescaped(field("Output")) | "cat >&2"
  next
}

/"Action":"output"/ {
  text = field("Output")
  if (verbose) {
    printf "%s", unescaped(text)
  } else if (text !~ /^(=== [A-Z]+ | *--- (PASS|SKIP): )/) {
    package = field("Package")
    test = field("Test")
    key = package SUBSEP test
    if (test != "" && text ~ /^    / && text !~ /^ *--- FAIL: /) {
      logs[key, ++log_count[key]] = text
    } else {
      lines[package, ++line_count[package]] = text
      if (text ~ /^ *--- FAIL: /) owners[package, line_count[package]] = key
    }
  }
  next
}

/"Action":"(pass|skip|fail)"/ {
  has_failed = /"Action":"fail"/
  if (!/"Test":"/) {
    close("cat >&2")
    end_package(field("Package"), has_failed)
    if (has_failed) failed = 1
  } else if (!has_failed) {
    drop_logs(field("Package") SUBSEP field("Test"))
  }
}

END {
  for (package in line_count) end_package(package, 1)
  if (failed && style != "local") print "FAIL"
}
