#pragma once

#include <map>

#include "logs.hpp"
#include "run_builder.hpp"

namespace fabscope {

// Makes one run of a log, or of several files.
class RunJoiner {
 public:
  RunJoiner(std::string name, const ImportOptions& options)
      : name_{std::move(name)}, options_(options), builder_(name_, options) {}

  void add(Log log);
  void add(const TextFile& file, ImportedRun table);
  // The run cannot pass, since results may be missing from it.
  void add_gap(std::string reason) { gaps_.push_back(std::move(reason)); }
  ImportedRun finish();

 private:
  // A log's reading, before it is known whether its device tells rails apart.
  struct Logged {
    std::string src;
    std::string dst;
    std::string device;
    std::string meaning;
    std::size_t row = 0;
  };

  void sort_in(std::size_t index, const std::string& meaning);
  void add_logged();
  void note_missing_readings();
  void add_form(const std::string& form);
  void take_one_meaning();

  TextFile name_;
  const ImportOptions& options_;
  RunBuilder builder_;
  std::vector<std::string> forms_;
  std::vector<std::string> gaps_;
  // The builder holds every row that was read, and these are indices of them.
  std::vector<std::size_t> taken_;
  std::map<std::string, std::vector<std::size_t>> bandwidths_;  // by meaning, until one is taken
  std::vector<Logged> logged_;
};

}  // namespace fabscope
