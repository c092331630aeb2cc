# shellcheck shell=bash disable=SC2034,SC2154  # variables are shared with the job and the files beside this one
# Surveys of the switches, before and after the stages.

survey_options=()
opening_survey=''

# take_survey FILE. Its own findings come again in the job's verdict.
take_survey() {
  say "surveying the switches"
  "$fabscope" survey -o "$1" --force "${survey_options[@]}" >"${1%.h5}.txt"
  local status=$?
  stop_if_signalled
  ((status != 2)) && [[ -f $1 ]]
}

ask_for_survey() {
  say "$1"
  printf '  %q survey -o %q\n' "$(realpath "$fabscope")" "$(realpath -m "$2")" >&2
}

open_survey() {
  [[ $survey == no ]] && return
  local file=$out/survey-before.h5
  if [[ $survey != auto ]]; then
    keep "$survey" survey-before.h5
  elif [[ ! -f $file ]] && ! { "$fabscope" survey --check &>/dev/null && take_survey "$file"; }; then
    grep -qs InfiniBand /sys/class/infiniband/*/ports/*/link_layer &&
      ask_for_survey "this job cannot survey the switches. Before the next, have root run this, and give the file to --survey:" survey-before.h5
    return
  fi
  if ! launch sweep --dry-run -o "$out/dry-run.h5" --topology "$file" "${sweep_options[@]}" >/dev/null; then
    stop_if_signalled
    [[ $survey -ef $file ]] || rm -f "$file"
    [[ $survey == auto ]] || die "--survey: $survey does not fit this job; the reason is above"
    say "going on without the survey"
    return
  fi
  opening_survey=$file
  "$fabscope" survey --check &>/dev/null && owe survey-after.h5
  [[ " ${analysis_options[*]} " == *" --topology "* ]] || analysis_options+=(--topology "$file")
}

# Only two surveys tell the errors of this job from older ones.
close_survey() {
  [[ $opening_survey ]] || return 0
  local file=$out/survey-after.h5
  if "$fabscope" survey --check &>/dev/null; then
    owe survey-after.h5
    take_survey "$file" || rm -f "$file"
    return
  fi
  ask_for_survey "for the errors that the switches counted, have root run this now:" "$file"
  say "and then:"
  printf '  %q analyze %q --save %q\n' "$fabscope" "$out" "$out" >&2
}
