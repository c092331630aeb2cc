#include "import_samples.hpp"

namespace fabscope::text_samples {
namespace {

enum class Part : std::uint8_t { square, lower, upper };

struct MatrixForm {
  Part part;
  std::string separator;
  std::string diagonal;
  bool padded;  // separators stand for the unused triangle
  bool titles;
  bool labels;
  std::string stem;  // of the names; empty for ranks
  std::string preamble;
};

constexpr int matrix_size = 5;

double value_between(int src, int dst, Part part) {
  const int low = std::min(src, dst);
  const int high = std::max(src, dst);
  return 1.25 + (3 * low + 7 * high) % 11 + (part == Part::square && src > dst ? 0.5 : 0);
}

std::string matrix_text(const MatrixForm& form) {
  std::string bytes = form.preamble;
  for (int src = form.titles ? -1 : 0; src < matrix_size; ++src) {
    std::vector<std::string> cells;
    if (form.labels) cells.push_back(src < 0 ? "" : form.stem + std::to_string(src));
    for (int dst = 0; dst < matrix_size; ++dst) {
      const bool used = form.part == Part::square || (form.part == Part::lower) == (dst < src);
      std::string cell = src == dst ? form.diagonal
                         : used     ? fmt::format("{}", value_between(src, dst, form.part))
                                    : "";
      if (src < 0) cell = form.stem + std::to_string(dst);
      if (form.padded || !cell.empty()) cells.push_back(cell);
    }
    bytes += join(cells, form.separator) + '\n';
  }
  if (form.separator == ";") std::replace(bytes.begin(), bytes.end(), '.', ',');
  return bytes;
}

std::string matrix_pairs(const MatrixForm& form) {
  const std::string stem = form.titles || form.labels ? form.stem : "";
  std::vector<std::string> rows;
  for (int cell = 0; cell < matrix_size * matrix_size; ++cell) {
    const int src = cell / matrix_size;
    const int dst = cell % matrix_size;
    if (src != dst)
      rows.push_back(fmt::format("{0}{1}>{0}{2} {3}", stem, src, dst, value_between(src, dst, form.part)));
  }
  return join(rows, ", ");
}

TEST(Matrix, EveryFormGivesTheSamePairs) {
  for (const Part part : {Part::square, Part::lower, Part::upper}) {
    for (const char* separator : {",", ";", "\t", "  "}) {
      for (const char* diagonal : {"", "0", "-"}) {
        for (unsigned bits = 0; bits < 32; ++bits) {
          const MatrixForm form{part,
                                separator,
                                diagonal,
                                (bits & 1) != 0,
                                (bits & 2) != 0,
                                (bits & 4) != 0,
                                (bits & 8) != 0 ? "cn" : "",
                                (bits & 16) != 0 ? "Latency of today\n\n" : ""};
          const bool loses_places =
              form.diagonal.empty() && part == Part::square && (!form.padded || form.separator == "  ");
          if (loses_places) continue;
          EXPECT_EQ(imported(matrix_text(form), in_unit("us")), matrix_pairs(form)) << matrix_text(form);
        }
      }
    }
  }
}

TEST(Matrix, ReadsOtherForms) {
  EXPECT_EQ(imported(sample("import/named.csv").text),
            "cn1>cn2 1.04, cn1>cn3 1.31, cn2>cn1 1.05, cn2>cn3 1.32, cn3>cn1 1.33, cn3>cn2 1.34");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"0,0,0\n1.5,0,0\n2.5,3.5,0\n", "0>1 1.5, 0>2 2.5, 1>0 1.5, 1>2 3.5, 2>0 2.5, 2>1 3.5"},
      {"0,120,130\n121,0,140\n131,141,0\n", "0>1 120, 0>2 130, 1>0 121, 1>2 140, 2>0 131, 2>1 141"},
      {"0.1,1.5\n2.5,0.1\n", "0>1 1.5, 1>0 2.5"},
      {"host,red,blue,Mean\nblue,2.5,,2.5\nred,,FAIL,9\nMean,2.5,9,\n",
       "blue>red 2.5, red>blue completion_error"},
      {"src\\dst,b1,b2\na1,1.5,2.5\na2,3.5,4.5\n", "a1>b1 1.5, a1>b2 2.5, a2>b1 3.5, a2>b2 4.5"},
      {",n1,n2\nn2,1.5,\nn3,2.5,3.5\n", "n1>n2 1.5, n1>n3 2.5, n2>n1 1.5, n2>n3 3.5, n3>n1 2.5, n3>n2 3.5"},
      {",,1.5\n,,\n2.5,,\n", "0>2 1.5, 2>0 2.5"}};
  for (const auto& [bytes, pairs] : cases) EXPECT_EQ(imported(bytes, in_unit("us")), pairs) << bytes;
}

TEST(Matrix, AsksWhereItWouldHaveToGuess) {
  const std::string triangle = "0.1\n1.5,0.1\n1.6,1.7,0.1\n";
  const std::vector<std::pair<std::string, std::string>> cases{
      {triangle, "3 endpoints with a diagonal or 4 without; give --diagonal"},
      {"0,1.5,2.5,3.5\n1.5,0,2.5,3.5\n1.5,2.5,0,3.5\n", "3 rows of up to 4 values"},
      {"0,1.5,2.5,3.5\n1.5,0,2.5\n1.5,2.5,0,3.5\n1.5,2.5,3.5,0\n", "line 2: the row has 3 values"},
      {"0,1.5,2.5,3.5\n1.5,0,oops,3.5\n1.5,2.5,0,3.5\n1.5,2.5,3.5,0\n", "line 2: 'oops' is no number"},
      {",,,\n1.5,,,\n1.5,2.5,,\n#REF!,2.5,3.5,\n", "line 4: '#REF!' is no number"},
      {",n1,n2,n3\nn1,,1.5,2.5\nn2,1.5,,2.5\n", "without a row for 'n3'"},
      {",n1,n2\nn1,,1.5\nn1,1.5,\nn2,1.5,\n", "line 3: 'n1' has a second row"},
      {"0,1,900\n0,2,910\n1,2,905\n", "a matrix or a list of pairs"},
      {"no numbers here\n", "holds no numbers"}};
  for (const auto& [bytes, cause] : cases)
    EXPECT_THAT(imported(bytes, in_unit("us")), HasSubstr(cause)) << bytes;
  EXPECT_THAT(imported(sample("import/triangle.csv").text), HasSubstr("does not say its unit"));
  EXPECT_EQ(imported(triangle, {.unit = parse_value_unit("us"), .diagonal = MatrixDiagonal::present}),
            "0>1 1.5, 0>2 1.6, 1>0 1.5, 1>2 1.7, 2>0 1.6, 2>1 1.7");
}

}  // namespace
}  // namespace fabscope::text_samples
