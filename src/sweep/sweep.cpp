#include "fabscope/sweep/sweep.hpp"

#include <fmt/core.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cstdlib>

#include "fabric_runner.hpp"
#include "fabscope/core/assessment_output.hpp"
#include "fabscope/core/host_check.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/doctor/probe.hpp"
#include "fabscope/doctor/traffic_class.hpp"
#include "fabscope/inventory/address.hpp"
#include "fabscope/inventory/capture.hpp"
#include "fabscope/inventory/discovery.hpp"
#include "fabscope/inventory/path.hpp"
#include "fabscope/plan/calibration.hpp"
#include "fabscope/transport/group_size.hpp"
#include "gpu_setup.hpp"
#include "job.hpp"
#include "messenger.hpp"

namespace fabscope {
namespace sweep {
namespace {

std::string batch_job_id() {
  for (const char* name : {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID"}) {
    if (const char* id = std::getenv(name)) return id;
  }
  return "";
}

void require_something_to_measure(Cluster& cluster, const Settings& settings) {
  if (cluster.rails().count == 0)
    throw InputError(explain_no_device(cluster.hosts(), cluster.rails(), settings.measure.transport));
  if (cluster.hosts().size() == 1) {
    throw InputError(
        "a sweep needs at least two ranks: start it with 'mpirun -n 2' or 'srun --mpi=pmix'. On one host, "
        "ranks stand in for hosts");
  }
  validate_address_settings(cluster.endpoints(), settings.address, settings.measure.transport);
}

void open_ports(Cluster& cluster, const CheckSettings& checks, bool huge_pages) {
  const Outcome trouble = cluster.start();
  if (trouble.ok()) return;
  std::string message = "no port can be used: " + describe(trouble);
  if (huge_pages)
    message += "\n--hugepages needs pages reserved on each host, as by 'sysctl vm.nr_hugepages=64'";
  for (const Finding& finding : assess_hosts(cluster.hosts(), cluster.rails(), checks).findings) {
    message += fmt::format("\n{}\n  {}", finding.evidence, finding.advice);
  }
  throw InputError(message);
}

// Asks what really answers: at which addresses, on which rails unless the user has fixed them, and across
// them.
void settle_rails(Cluster& cluster, const Settings& settings, const RailOptions& options) {
  if (cluster.loopback()) return;
  FabricRunner runner(cluster);
  const auto probe_within = [&](double timeout_seconds) {
    return [&runner, timeout_seconds](const std::vector<ProbePair>& pairs) {
      std::vector<bool> answered;
      for (const Outcome& outcome : runner.probe(pairs, timeout_seconds))
        answered.push_back(outcome.ok() || outcome.status == Status::mtu_mismatch);
      return answered;
    };
  };
  const double timeout_seconds = settings.measure.timeout_seconds;
  Rails& rails = cluster.rails();
  find_working_addresses(rails, settings, probe_within(timeout_seconds),
                         [&] { cluster.configure(settings); });
  if (options.map.empty() && confirm_rails(rails, probe_within(timeout_seconds / 2)))
    cluster.configure(settings);

  // The kernel would route between its own devices' rails, so they are only crossed on request.
  const bool in_kernel = std::ranges::any_of(
      rails.endpoints, [](const Endpoint& port) { return port.rail != no_rail && port.runs_in_kernel(); });
  if (in_kernel && settings.plan.rails == RailMode::same) return;
  if (std::string note = find_fabrics(rails.endpoints, runner, timeout_seconds / 2); !note.empty())
    rails.notes.push_back(std::move(note));
}

void choose_how_to_measure(Cluster& cluster, SweepRequest& request) {
  if (!earlier_run_path(request.campaign).empty()) return;  // its choices hold
  plan_turns(request.run);
  FabricRunner runner(cluster);
  calibrate(request.run, request.campaign.dry_run ? nullptr : &runner);
}

void record_findings(Cluster& cluster, const CheckSettings& checks, RunInfo& run) {
  run.loopback = cluster.loopback();
  run.job_id = batch_job_id();
  run.endpoints = cluster.endpoints();
  for (Endpoint& port : run.endpoints) {
    const VerbsPath path = choose_verbs_path(port, example_peer(port, cluster.rails()), run.settings.address);
    if (path.outcome.ok() && path.global) port.gid = format_address(path.source_gid.value);
  }
  run.checks = assess_hosts(cluster.hosts(), cluster.rails(), checks);
  run.versions["mpi"] = cluster.mpi_version();
  run.versions["rdma-core headers"] = FABSCOPE_VERBS_VERSION;
  run.versions["compiler"] = __VERSION__;
  if (utsname system{}; uname(&system) == 0) run.versions["kernel"] = system.release;
}

void warn(const std::string& text) { print_error("warning: " + text); }

void announce_traffic_class(Cluster& cluster, const CheckSettings& checks) {
  const TrafficClassReport report = report_traffic_class(cluster.hosts(), cluster.rails(), checks);
  if (!report.choice.empty()) std::fputs((report.choice + '\n').c_str(), stderr);
  for (const std::string& warning : report.warnings) warn(warning);
}

void warn_of_less_than_asked(const RunInfo& run) {
  const MeasureSettings& asked = run.settings.measure;
  std::uint32_t inline_bytes = UINT32_MAX;
  std::uint32_t depth = UINT32_MAX;
  for (const Endpoint& port : run.endpoints) {
    if (port.send_depth == 0) continue;  // not opened
    inline_bytes = std::min<std::uint32_t>(inline_bytes, port.inline_bytes);
    depth = std::min<std::uint32_t>(depth, port.send_depth);
  }
  const auto compare = [&](const char* flag, std::int64_t wanted, std::uint32_t granted, const char* by) {
    if (run.requested.contains(flag) && wanted > granted)
      warn(fmt::format("--{} {} is cut to {} by {}", flag, wanted, granted, by));
  };
  compare("inline-size", asked.inline_bytes, inline_bytes, "a device's limit");
  compare("tx-depth", asked.send_depth, depth, "a device's limit");
  // A message's size only sets the group where neither flag asks for more.
  const std::uint32_t group = transport::group_size(asked, 1, depth);
  const char* const limit = group < transport::largest_group(depth) ? "--cq-mod" : "half of --tx-depth";
  compare("cq-mod", asked.cq_moderation, group, limit);
  compare("post-list", asked.post_list, group, limit);
}

ExitStatus coordinate_sweep(OrderQueue& queue, SweepRequest request) {
  Settings& settings = request.run.settings;
  Cluster cluster(queue);
  cluster.take_inventory(settings, request.transport_chosen, request.rails);
  // A run that is taken up keeps its class, whatever the hosts say now.
  if (earlier_run_path(request.campaign).empty())
    choose_traffic_class(cluster.hosts(), cluster.rails(), settings.address);
  record_priorities(cluster.hosts(), settings, cluster.rails());
  require_something_to_measure(cluster, settings);
  cluster.require_memory(settings);
  cluster.configure(settings);
  const CheckSettings checks = check_settings(settings, request.rails);
  if (!request.campaign.dry_run) {
    open_ports(cluster, checks, settings.measure.huge_pages);
    if (const std::string trouble = gpu_trouble_text(cluster.endpoints(), settings); !trouble.empty())
      warn(trouble);
    settle_rails(cluster, settings, request.rails);
  }
  record_findings(cluster, checks, request.run);
  choose_how_to_measure(cluster, request);

  Campaign campaign(request.run, request.campaign);
  if (!request.campaign.dry_run) campaign.open();
  for (const std::string& warning : cluster.warnings()) warn(warning);
  warn_of_less_than_asked(request.run);
  announce_traffic_class(cluster, checks);
  for (const Finding& finding : request.run.checks.findings) {
    if (finding.check != name_of(HostCheck::gpu_memory)) warn(finding.evidence);
  }
  if (request.campaign.dry_run) {
    std::fputs(campaign.dry_run_text().c_str(), stdout);
    if (cluster.rails().count > 1)
      std::puts("Nothing was probed: a sweep moves a port that answers on another rail.");
    return ExitStatus::passed;
  }

  FabricRunner runner(cluster, campaign.ids_of_found());
  if (request.print_timings) runner.mark_traffic();
  CampaignHooks hooks;
  hooks.stop_reason = [&] {
    return cluster.stop_requested() ? std::optional<std::string>("SIGUSR1") : std::nullopt;
  };
  ExitStatus status = ExitStatus::incomplete;
  try {
    status = campaign.run(runner, hooks);
  } catch (const std::exception& error) {
    // Not bad input: there are results to keep.
    print_error(explain(error));
  }
  if (request.print_timings && !queue.broken())
    std::fputs(runner.timings_text(campaign.writing_seconds()).c_str(), stderr);
  return status;
}

void probe_fabric(Cluster& cluster, const DoctorRequest& request, Assessment& assessment) {
  FabricRunner runner(cluster);
  std::vector<ProbeResult> results;
  for (unsigned pass = 0;; ++pass) {
    const std::vector<ProbePair> pairs = probe_pairs(cluster.rails(), results, pass);
    if (pairs.empty()) break;
    const std::vector<Outcome> outcomes = runner.probe(pairs, request.settings.measure.timeout_seconds);
    for (std::size_t index = 0; index < pairs.size(); ++index)
      results.push_back({pairs[index], outcomes[index]});
  }
  add_probe_findings(cluster.rails(), results, assessment);
}

ExitStatus coordinate_doctor(OrderQueue& queue, DoctorRequest request) {
  Settings& settings = request.settings;
  if (const bool live = request.sysfs_root.empty(); !request.capture_folder.empty())
    capture_host(live ? "/sys" : find_sysfs_root(request.sysfs_root), live, request.capture_folder);
  Cluster cluster(queue);
  cluster.take_inventory(settings, request.transport_chosen, request.rails, request.sysfs_root);
  choose_traffic_class(cluster.hosts(), cluster.rails(), settings.address);
  record_priorities(cluster.hosts(), settings, cluster.rails());
  const bool has_rails = cluster.rails().count > 0;
  if (has_rails) validate_address_settings(cluster.endpoints(), settings.address, settings.measure.transport);
  CheckSettings checks = check_settings(settings, request.rails);
  if (settings.plan.measures_gpu()) checks.gpu_use = GpuUse::checked;
  checks.spec = request.spec.get();
  const bool live = has_rails && request.sysfs_root.empty();
  const bool probes = live && cluster.hosts().size() > 1;
  // Only registering some of a GPU's memory shows that it can be done. A health check leaves the GPUs to the
  // jobs.
  const bool has_gpus =
      capabilities_of(settings.measure).rdma &&
      std::ranges::any_of(cluster.endpoints(), [](const Endpoint& port) { return port.gpu.is_present(); });
  if (has_gpus && !request.memory_chosen && !request.spec)
    settings.plan.memories = {Memory::host, Memory::gpu};
  if (probes || (live && settings.plan.measures_gpu())) {
    cluster.configure(settings);
    cluster.start();
  }
  if (probes) settle_rails(cluster, settings, request.rails);
  Assessment assessment = assess_hosts(cluster.hosts(), cluster.rails(), checks);
  if (probes) probe_fabric(cluster, request, assessment);
  const std::string& host = cluster.hosts().front().host;
  if (request.spec && cluster.hosts().size() == 1 && !spec_covers(*request.spec, host))
    assessment = {.notes = {fmt::format("The spec does not list {}, so it is not judged.", host)}};
  std::fputs(doctor_output(request.format, host, assessment, cluster.rails(), checks).c_str(), stdout);
  return exit_status_of(assessment.verdict);
}

}  // namespace
}  // namespace sweep

ExitStatus run_sweep(double rank_timeout_seconds, const std::function<SweepRequest()>& prepare) {
  if (sweep::is_later_task_without_mpi()) {
    print_error(
        "this Slurm task is not a rank of an MPI job: start the sweep with 'srun --mpi=pmix' or mpirun");
    return ExitStatus::bad_input;
  }
  return sweep::run_job(rank_timeout_seconds,
                        [&](sweep::OrderQueue& queue) { return sweep::coordinate_sweep(queue, prepare()); });
}

ExitStatus run_doctor(double rank_timeout_seconds, const std::function<DoctorRequest()>& prepare) {
  return sweep::run_job(rank_timeout_seconds,
                        [&](sweep::OrderQueue& queue) { return sweep::coordinate_doctor(queue, prepare()); });
}

}  // namespace fabscope
