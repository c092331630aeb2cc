#include <memory>

#include "analysis_options.hpp"
#include "run_options.hpp"
#include "sweep_flags.hpp"

namespace fabscope::cli {

Command doctor_command() {
  struct Flags {
    DoctorRequest request;
    JobFlags job;
    std::string spec;
  };
  const auto flags = std::make_shared<Flags>();
  std::vector<Option> options{
      {"--json", "", "Print the verdict, findings, notes and ports as JSON",
       [&format = flags->request.format](const std::string& /*unused*/) { format = DoctorFormat::json; }},
      {"--format", "text|json|reason|host-reason|spare-ports",
       "reason is one line for a drain, or nothing if the host is sound; host-reason, the same for faults of "
       "the whole host; spare-ports lists those on no rail (default: text)",
       choose_in(flags->request.format)},
      {"--spec", "FILE",
       "Also hold the number of ports, their rates and their firmware to the cluster's spec",
       store_file_name(flags->spec)},
      encoding_option(),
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
      if (!flags->spec.empty()) flags->request.spec = std::make_shared<Spec>(read_spec(flags->spec));
      return flags->request;
    });
  };
  return {"doctor", "Check the RDMA set-up of this host, or of all hosts under mpirun or srun",
          std::move(options), run, speak_once};
}

}  // namespace fabscope::cli
