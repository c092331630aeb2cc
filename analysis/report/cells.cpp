#include "cells.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "fabscope/store/chunk_codec.hpp"

namespace fabscope::report {
namespace {

bool was_tried(const Cell& cell) { return cell.outcome.status != Status::skipped; }

std::string base64(const std::vector<char>& bytes) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  std::uint32_t bits = 0;
  int held = 0;
  for (const char byte : bytes) {
    bits = bits << 8 | static_cast<std::uint8_t>(byte);
    for (held += 8; held >= 6; held -= 6) text += digits[bits >> (held - 6) & 63];
  }
  if (held > 0) text += digits[bits << (6 - held) & 63];
  return text.append((4 - text.size() % 4) % 4, '=');
}

template <class Number>
std::string packed(const std::vector<Number>& numbers) {
  const std::span bytes(reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(Number));
  return base64(store::compress_chunk(bytes, sizeof(Number)));
}

double typical_value(const std::vector<Cell>& cells) {
  std::vector<float> sample;
  for (std::size_t index = 0; index < cells.size(); index += 1 + cells.size() / 1000) {
    if (cells[index].outcome.ok() && cells[index].value > 0) sample.push_back(cells[index].value);
  }
  std::ranges::sort(sample);
  return sample.empty() ? 1 : sample[sample.size() / 2];
}

std::uint16_t value_code(double value, const EncodedCells& scale) {
  const double code = reference_code + std::round(std::log(value / scale.reference) / scale.step);
  return static_cast<std::uint16_t>(std::clamp<double>(code, first_value_code, UINT16_MAX));
}

}  // namespace

void CellCollector::add(const Cell& cell) {
  constexpr std::size_t least_unmerged = std::size_t{1} << 21;
  cells_.push_back(cell);
  if (cells_.size() > 2 * merged_ + least_unmerged) cells();
}

const std::vector<Cell>& CellCollector::cells() {
  if (merged_ == cells_.size()) return cells_;
  const auto place = [](const Cell& cell) { return std::uint64_t{cell.row} << 32 | cell.column; };
  std::ranges::stable_sort(cells_, {}, place);
  merged_ = 0;
  for (const Cell& cell : cells_) {
    if (merged_ == 0 || place(cells_[merged_ - 1]) != place(cell)) {
      cells_[merged_++] = cell;
    } else if (replaces(cell, cells_[merged_ - 1])) {
      cells_[merged_ - 1] = cell;
    }
  }
  cells_.resize(merged_);
  return cells_;
}

void CellCollector::erase_if(const std::function<bool(const Cell&)>& unwanted) {
  cells();
  merged_ -= std::erase_if(cells_, unwanted);
}

bool CellCollector::replaces(const Cell& candidate, const Cell& kept) const {
  if (was_tried(candidate) != was_tried(kept)) return was_tried(candidate);
  if (candidate.job != kept.job) return candidate.job > kept.job;
  if (!candidate.outcome.ok() || !kept.outcome.ok()) return kept.outcome.ok();
  return is_latency(test_) ? candidate.value > kept.value : candidate.value < kept.value;
}

std::uint16_t OutcomeCodes::code_of(const Outcome& outcome) {
  // Once the codes run short, the last few go to bare statuses.
  const bool room = outcomes_.size() + enum_names(Status{}).size() < first_value_code;
  auto found = std::ranges::find(outcomes_, outcome);
  if (found == outcomes_.end() && !room) found = std::ranges::find(outcomes_, Outcome{outcome.status});
  if (found == outcomes_.end()) found = outcomes_.insert(found, room ? outcome : Outcome{outcome.status});
  return static_cast<std::uint16_t>(found - outcomes_.begin());
}

EncodedCells encode_cells(const std::vector<Cell>& cells, std::uint32_t first_row, std::uint32_t rows,
                          std::size_t budget_bytes, OutcomeCodes& outcomes) {
  std::vector<std::uint32_t> positions(rows);
  std::uint32_t last_column = 0;
  for (const Cell& cell : cells) {
    if (positions[cell.row - first_row]++ == 0) last_column = 0;
    positions.push_back(cell.column - std::exchange(last_column, cell.column));
  }
  EncodedCells encoded{.reference = typical_value(cells), .step = 0.001, .positions = packed(positions)};

  constexpr double coarsest_step = 0.032;
  std::vector<std::uint16_t> codes(cells.size());
  while (true) {
    std::ranges::transform(cells, codes.begin(), [&](const Cell& cell) {
      return cell.outcome.ok() ? value_code(cell.value, encoded) : outcomes.code_of(cell.outcome);
    });
    encoded.codes = packed(codes);
    if (encoded.codes.size() <= budget_bytes || encoded.step >= coarsest_step || cells.empty())
      return encoded;
    // Doubling the step saves about a bit a cell, and base64 carries six bits in a byte.
    const double excess_bits = 6.0 * (encoded.codes.size() - budget_bytes) / cells.size();
    encoded.step = std::min(encoded.step * std::exp2(std::ceil(excess_bits)), coarsest_step);
  }
}

}  // namespace fabscope::report
