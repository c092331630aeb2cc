#include <memory>

#include "analysis_options.hpp"
#include "fabscope/core/capabilities.hpp"
#include "fabscope/spec/spec.hpp"
#include "run_options.hpp"
#include "survey_file.hpp"
#include "sweep_flags.hpp"

namespace fabscope::cli {
namespace {

struct SweepFlags {
  RunOptions run;
  JobFlags job;
  AnalysisFlags analysis;
  bool survey = false;
  SurveyOptions survey_options;
  bool timings = false;
};

// Flags outrank the spec.
void apply_spec(const Spec& spec, const Invocation& invocation, Settings& settings) {
  AddressSettings& address = settings.address;
  if (spec.service_level && !invocation.given.contains("sl") && capabilities_of(settings.measure).rdma)
    address.service_level = *spec.service_level;
  if (spec.traffic_class && !invocation.given.contains("tclass")) {
    address.traffic_class = *spec.traffic_class;
    address.traffic_class_source = ClassSource::given;
  }
}

SweepRequest prepare_sweep(SweepFlags& flags, const Invocation& invocation) {
  RunOptions& options = flags.run;
  if (!flags.survey && invocation.given.contains("m-keys")) throw InputError("--m-keys needs --survey");
  if (flags.survey) options.campaign.take_survey = make_surveyor(flags.survey_options, flags.analysis);
  options.campaign.inputs = read_given_inputs(flags.analysis, earlier_run_path(options.campaign));
  if (const auto& spec = options.campaign.inputs.spec)
    apply_spec(parse_spec(*spec), invocation, options.settings);
  complete_run_options(options, invocation);
  check_transport_flags(options.settings, invocation);
  check_queue_flags(options.settings, invocation);
  for (const auto& [flag, value] : options.earlier_flags) {
    if (flag == "device") flags.job.devices = value;
    if (flag == "rail-map") flags.job.rail_map = value;
  }
  return {begin_run_info(options, invocation), invocation.given.contains("transport"),
          flags.job.rail_options(), options.campaign, flags.timings};
}

}  // namespace

Command sweep_command() {
  const auto flags = std::make_shared<SweepFlags>();
  std::vector<Option> options = run_option_rows(flags->run);
  add_job_options(options, flags->job, flags->run.settings);
  add_queue_options(options, flags->run.settings.measure);
  add_analysis_options(options, flags->analysis);
  options.push_back({"--survey", "", "Survey the switches from rank 0 before and after, into the result file",
                     switch_to(flags->survey)});
  options.push_back({"--m-keys", "FILE", "With --survey, the subnet's M_Key, or OpenSM's guid2mkey",
                     store_in(flags->survey_options.m_keys_path)});
  options.push_back({"--timings", "",
                     "Print where a round's time went, and the MPI messages for each rank and round",
                     switch_to(flags->timings)});
  const auto run = [flags](const Invocation& invocation) {
    return run_sweep(flags->job.rank_timeout_seconds,
                     [&] { return prepare_sweep(*flags, with_transport_named(invocation)); });
  };
  return {"sweep", "Measure every pair of ports, under mpirun or srun, and give the verdict",
          std::move(options), run, speak_once};
}

}  // namespace fabscope::cli
