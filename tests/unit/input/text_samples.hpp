#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdio>
#include <string>

#include "fabscope/core/error.hpp"
#include "fabscope/input/text_file.hpp"

// What the tests of every reader share.
namespace fabscope::text_samples {

inline TextFile text(std::string bytes) { return decode_text("f", std::move(bytes)); }
inline TextFile sample(const std::string& name) { return read_text_file("tests/samples/" + name); }

inline std::string replaced(std::string whole, const std::string& from, const std::string& to) {
  EXPECT_NE(whole.find(from), std::string::npos) << from;
  for (std::size_t at = whole.find(from); at != std::string::npos; at = whole.find(from, at + to.size())) {
    whole.replace(at, from.size(), to);
  }
  return whole;
}

// The InputError's message, or "accepted".
template <class Read>
std::string refusal(Read read) {
  try {
    read();
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

class RealData : public testing::Test {
 protected:
  void SetUp() override {
    if (access(real("").c_str(), R_OK) != 0) GTEST_SKIP() << "the real files in ../shared/data are absent";
  }
  static std::string real(const std::string& name) { return "../shared/data/" + name; }
};

class ScratchFile {
 public:
  explicit ScratchFile(const std::string& bytes) {
    const int descriptor = mkstemp(path_.data());
    EXPECT_EQ(write(descriptor, bytes.data(), bytes.size()), static_cast<ssize_t>(bytes.size()));
    close(descriptor);
  }
  ~ScratchFile() { std::remove(path_.c_str()); }
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_ = testing::TempDir() + "fabscope-input-XXXXXX";
};

}  // namespace fabscope::text_samples
