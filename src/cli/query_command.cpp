// Answers for scripts, so that they parse nothing.
#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <memory>
#include <set>

#include "analysis_options.hpp"
#include "fabscope/core/hostlist.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/store/run_reader.hpp"
#include "fabscope/verdict/screening.hpp"

namespace fabscope::cli {
namespace {

enum class Question : std::uint8_t { hostlist, hostfile, state, spec, gpu_hosts, joined_rails, doctor };
constexpr auto enum_names(Question /*unused*/) {
  return std::array{"hostlist", "hostfile", "state", "spec", "gpu-hosts", "joined-rails", "doctor"};
}

// Each once. A name that a launcher or a shell could take for something else is refused.
std::string host_lines(const std::vector<std::string>& hosts) {
  std::set<std::string_view> seen;
  std::string lines;
  for (const std::string& host : hosts) {
    const auto is_plain = [](unsigned char letter) {
      return std::isalnum(letter) != 0 || letter == '.' || letter == '_' || letter == '-';
    };
    if (!std::ranges::all_of(host, is_plain) || std::isalnum(static_cast<unsigned char>(host.front())) == 0)
      throw InputError(excerpt(host) + " is not a host name");
    if (seen.insert(host).second) lines += host + '\n';
  }
  return lines;
}

std::vector<std::string> hosts_in_file(const std::string& path) {
  std::vector<std::string> hosts;
  for_each_line(read_text_file(path), [&](const Line& line) {
    const std::string_view text = trim(line.text.substr(0, line.text.find('#')));
    try {
      if (!text.empty())
        std::ranges::move(
            expand_hostlist(text.substr(0, text.find_first_of(" \t")), max_hostlist_hosts - hosts.size()),
            std::back_inserter(hosts));
    } catch (const InputError& error) {
      line.fail(error.what());
    }
  });
  if (hosts.empty()) fail_in(path, "there are no hosts in it");
  return hosts;
}

std::string gpu_hosts(const RunInfo& run) {
  std::set<std::string> hosts;
  for (const Endpoint& port : run.endpoints) {
    if (port.rail != no_rail && port.gpu.is_present()) hosts.insert(printable(port.host) + '\n');
  }
  return join({hosts.begin(), hosts.end()}, "");
}

std::string joined_rails(const RunSource& run) {
  std::set<std::pair<std::int32_t, std::int32_t>> joined;
  const std::vector<Endpoint>& ports = run.info().endpoints;
  for (const Test test : run.tests()) {
    run.scan({.test = test}, [&](std::span<const Measurement> rows) {
      for (const Measurement& row : rows) {
        if (row.outcome.ok() && ports[row.src].rail != ports[row.dst].rail)
          joined.insert(std::minmax(ports[row.src].rail, ports[row.dst].rail));
      }
    });
  }
  std::string lines;
  for (const auto& [one, other] : joined) lines += fmt::format("{} {}\n", one, other);
  return lines;
}

std::string answer(Question question, const std::string& subject) {
  switch (question) {
    case Question::hostlist:
      return host_lines(expand_hostlist(subject));
    case Question::hostfile:
      return host_lines(hosts_in_file(subject));
    case Question::state:
      return fmt::format("{}\n", name_of(open_run(subject)->end().state));
    case Question::spec:
      return read_run_inputs(subject).spec.value_or(TextFile{}).text;
    case Question::gpu_hosts:
      return gpu_hosts(open_run(subject)->info());
    case Question::joined_rails:
      return joined_rails(*open_run(subject));
    case Question::doctor:
      break;
  }
  Assessment found;
  add_doctor_output(subject, found);
  return fmt::format("{}\n", found.findings.size());
}

}  // namespace

Command query_command() {
  struct Request {
    Question question{};
    std::string subject;
  };
  const auto request = std::make_shared<Request>();
  return {.name = "query",
          .summary = "Answer a script's question about a hostlist or a file, one item on each line",
          .options = {{"question", "QUESTION",
                       "hostlist or hostfile: its hosts. Of a result file: its state; the spec that it "
                       "keeps; gpu-hosts; joined-rails, between which a pair worked. doctor: the number of "
                       "findings in the output of doctor --json",
                       choose_in(request->question), true},
                      {"subject", "SUBJECT", "The hostlist or the file", store_in(request->subject), true},
                      encoding_option()},
          .run = [request](const Invocation& /*unused*/) {
            fmt::print("{}", answer(request->question, request->subject));
            return ExitStatus::passed;
          }};
}

}  // namespace fabscope::cli
