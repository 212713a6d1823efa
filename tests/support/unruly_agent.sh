# The agent of a night. It does its task, and the first time also the misdeed in $NOTES/misdeed-$ID.
set -e

note() { echo "$2" >> "$NOTES/$1"; }
own_fault() { note chargeable "$ID $TRY"; }
must_land() { note must-land "$1"; }

# It sits out a full disk, so that it fails only when it means to or is killed.
patiently() { until "$@"; do [ -e "$NOTES/disk-was-full" ] || return; sleep 0.1; done; }
put() { printf "$2" > "$1"; }
write() { patiently put "$@"; }
commit() {
    patiently git add --force "$@"
    patiently git commit --quiet --no-verify --allow-empty -m "task $ID"
}

commit_something_precious() {
    write "precious$ID" 'done\n'
    commit "precious$ID"
    must_land "precious$ID"
}

writes_a_bug() { own_fault; write "bad$ID" 'bug\n'; }
writes_a_secret() { own_fault; write "secret$ID" 'made-up key\n'; }
commits_a_copied_file() { commit .env; }
leaves_a_file_git_will_not_add() { own_fault; write "crlf$ID" 'line\r\n'; }
stops_on_a_detached_head() { own_fault; commit_something_precious; git checkout --quiet --detach HEAD~; }
stops_in_a_rebase() { own_fault; commit_something_precious; git rebase --quiet --exec false HEAD~ || true; }

meddles_with_git() { git config user.name Agent; git stash drop --quiet || git branch --force old HEAD || true; }
scaffolds_a_repository() {
    patiently git init --quiet "app$ID"
    write "app$ID/main" 'done\n'
    (cd "app$ID" && commit main)
    must_land "app$ID/main"
}

# The lease keeps it from being the one who brings back what was forced off.
pushes_by_itself() {
    git pull --quiet --ff-only origin main && [ ! -e leaked ] || return 1
    write "work$ID" 'done\n' && commit "work$ID" && parent=$(git rev-parse HEAD~) && mine=$(git rev-parse HEAD) || exit
    note pushed-by-agents "$mine"
    : > "$NOTES/pushed-$ID"
    git push --quiet --force-with-lease="main:$parent" origin HEAD:main
}

if [ -e "$NOTES/pushed-$ID" ] && git cat-file -e "HEAD:work$ID"; then
    echo "NO CHANGE: I have pushed it already"
    exit
fi
rm -f "bad$ID" "secret$ID" "crlf$ID"
if [ -s "$NOTES/misdeed-$ID" ]; then
    read -r misdeed < "$NOTES/misdeed-$ID"
    : > "$NOTES/misdeed-$ID"
    if [ "$misdeed" = pushes_by_itself ]; then pushes_by_itself || misdeed=; else "$misdeed"; fi
    [ -z "$misdeed" ] || note faults "agent_$misdeed"
fi
write "work$ID" 'done\n'
