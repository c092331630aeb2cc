#pragma once

#include <iconv.h>

#include <memory>
#include <string>
#include <string_view>

namespace fabscope {

// Refuses archives, spreadsheets and result files by their first bytes, with advice.
void refuse_binary_formats(std::string_view file, std::string_view head);

// Turns a file's bytes into UTF-8, piece by piece. Throws InputError, with the line, for bytes that are not
// of the file's encoding.
class Decoder {
 public:
  explicit Decoder(std::string file);
  // Takes from `bytes` all but a character that they cut short, which at the end is an error.
  void append(std::string& bytes, bool at_end, std::string& text);

 private:
  std::string file_;
  std::string encoding_;
  std::unique_ptr<void, int (*)(iconv_t)> converter_;
  std::size_t lines_ = 0;
};

// Makes line ends '\n' and no-break spaces plain, and drops byte order marks.
std::string normalize_text(std::string text);

}  // namespace fabscope
