# shellcheck shell=bash
# stage TITLE COMMAND...: runs the command and says how long it took.
stage() {
  local title=$1 started=$SECONDS
  shift
  echo "== $title"
  "$@"
  echo "== $title took $((SECONDS - started)) s"
}
