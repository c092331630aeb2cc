#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "fabscope/core/finding.hpp"
#include "fabscope/input/text_file.hpp"

namespace fabscope {

struct Fabric;
struct Survey;

// What a run was given beside its settings. Its file keeps them, so that its verdict needs no flag.
struct RunInputs {
  std::optional<TextFile> spec;
  std::shared_ptr<const Fabric> fabric;  // the topology, with its names and routes
  std::optional<TextFile> cabling;
  std::optional<Assessment> excluded;                  // findings and notes only
  std::optional<Assessment> doctor;                    // the same
  std::vector<std::shared_ptr<const Survey>> surveys;  // the earliest first

  // What the surveys saw, else the topology. Surveys without routes get the topology's.
  [[nodiscard]] std::shared_ptr<const Fabric> known_fabric() const;

  // Takes from `other` each kind of input that this lacks.
  void fill_from(const RunInputs& other) {
    if (!spec) spec = other.spec;
    if (!fabric) fabric = other.fabric;
    if (!cabling) cabling = other.cabling;
    if (!excluded) excluded = other.excluded;
    if (!doctor) doctor = other.doctor;
    if (surveys.empty()) surveys = other.surveys;
  }
};

// Throws as open_run() does.
RunInputs read_run_inputs(const std::filesystem::path& path);

}  // namespace fabscope
