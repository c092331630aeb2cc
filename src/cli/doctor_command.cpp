#include <memory>

#include "run_options.hpp"
#include "sweep_flags.hpp"

namespace fabscope::cli {

Command doctor_command() {
  struct Flags {
    DoctorRequest request;
    JobFlags job;
  };
  const auto flags = std::make_shared<Flags>();
  std::vector<Option> options{
      {"--json", "", "Print the verdict, findings, notes and ports as JSON", switch_to(flags->request.json)},
      {"--sysfs-root", "DIR", "Check a captured /sys tree instead of this host",
       store_in(flags->request.sysfs_root)},
      {"--capture", "DIR",
       "Also save this host's tree, without its names and addresses, for --sysfs-root and --host-tree",
       store_in(flags->request.capture_folder)},
      {"--memory", "LIST",
       "With gpu, cuda or rocm, what stands in GPUDirect's way is a finding, and not a note; host leaves the "
       "GPUs alone",
       [&request = flags->request](const std::string& value) {
         request.settings.plan.memories = parse_memory_list(value);
         request.memory_chosen = true;
       }},
  };
  add_job_options(options, flags->job, flags->request.settings);
  const auto run = [flags](const Invocation& invocation) {
    return run_doctor(flags->job.rank_timeout_seconds, [&] {
      flags->request.transport_chosen = with_transport_named(invocation).given.contains("transport");
      flags->request.rails = flags->job.rail_options();
      return flags->request;
    });
  };
  return {"doctor", "Check the RDMA set-up of this host, or of all hosts under mpirun or srun",
          std::move(options), run, speak_once};
}

}  // namespace fabscope::cli
