#pragma once

#include "cells.hpp"
#include "run_builder.hpp"
#include "titles.hpp"

namespace fabscope {

// The optional columns of one row of a pair list.
class RowDetails {
 public:
  RowDetails(const Row& row, const ListColumns& columns, const NumberReader& numbers)
      : row_(row), columns_(columns), numbers_(numbers) {}

  [[nodiscard]] std::optional<Test> test() const;
  [[nodiscard]] std::uint64_t size_bytes() const;  // 0 if the row gives none
  [[nodiscard]] Outcome outcome() const;
  // Size, round, phase, load and the statistics.
  void fill(Measurement& measurement) const;
  // The transfer as `export` wrote it; false if the file lacks it or `gbps` was edited since.
  bool restore_transfer(Measurement& measurement, double gbps) const;
  void set_rails(RunBuilder& builder, EndpointId src, EndpointId dst) const;
  // Carries over that a run was modelled, on loopback or unfinished.
  void label(MemoryRun& run) const;

 private:
  [[nodiscard]] std::string_view text(Field field) const;
  [[nodiscard]] std::uint64_t whole(Field field, std::uint64_t otherwise, std::uint64_t most) const;
  [[nodiscard]] float real(Field field) const;
  template <class Enum>
  [[nodiscard]] Enum choice(Field field, Enum otherwise) const;

  const Row& row_;
  const ListColumns& columns_;
  const NumberReader& numbers_;
};

}  // namespace fabscope
