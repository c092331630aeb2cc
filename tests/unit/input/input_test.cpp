#include "fabscope/core/text.hpp"
#include "fabscope/input/table.hpp"
#include "text_samples.hpp"

namespace fabscope::text_samples {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;

TEST(Text, TakesAnyLineEndsAndMarks) {
  for (const std::string& bytes : {"aµ\nb\n"s, "\ufeffaµ\r\nb\r\n"s, "aµ\rb\r\x1a"s})
    EXPECT_EQ(text(bytes).text, "aµ\nb\n");
  EXPECT_EQ(text("1\u00a0000").text, "1 000");
}

TEST(Text, IsReadOnlyInTheEncodingThatIsNamed) {
  const ScratchFile polish(
      "a\n\xa3\xf3"
      "d\x9f\n");
  const ScratchFile wide(
      "\xff\xfe"
      "a\0\xb5\0\r\0\n\0"s);
  EXPECT_THAT(refusal([&] { read_text_file(polish.path()); }),
              testing::AllOf(HasSubstr("line 2"), HasSubstr("--encoding")));
  EXPECT_THAT(refusal([&] { read_text_file(wide.path()); }), HasSubstr("--encoding"));
  name_encoding(polish.path(), "windows-1250");
  name_encoding(wide.path(), "UTF-16");
  EXPECT_EQ(read_text_file(polish.path()).text, "a\nŁódź\n");
  EXPECT_EQ(read_text_file(wide.path()).text, "aµ\n");
  EXPECT_THAT(refusal([&] { name_encoding(wide.path(), "klingon"); }), HasSubstr("iconv -l"));
}

TEST(Text, SaysWhyAFileIsNoText) {
  EXPECT_THAT(refusal([] { text("\x1f\x8b\x08"); }), HasSubstr("gzip"));
  EXPECT_THAT(refusal([] { text("PK\x03\x04"); }), HasSubstr("spreadsheet"));
  EXPECT_THAT(refusal([] { text("abc\0def"s); }), HasSubstr("NUL"));
  EXPECT_THAT(refusal([] { read_text_file("absent.csv"); }),
              HasSubstr("absent.csv: cannot read it: No such file"));
  EXPECT_THAT(refusal([] { read_text_file("tests"); }), HasSubstr("folder"));
  EXPECT_THAT(refusal([] { read_text_file("LICENSE", 100); }), HasSubstr("larger than the limit"));
}

TEST(Text, StreamsTheSameLinesWhereverThePiecesEnd) {
  for (const char* end : {"\n", "\r\n", "\r"}) {
    for (const std::size_t shift : {1, 2, 3}) {
      std::string bytes = std::string((1U << 19) - shift, 'x') + end;
      for (int line = 0; line < 100; ++line) bytes += "é" + std::to_string(line) + end;
      std::string streamed;
      std::size_t lines = 0;
      stream_lines(ScratchFile(bytes).path(), default_max_file_bytes, [&](const Line& line) {
        streamed.append(line.text).push_back('\n');
        lines = line.number;
      });
      EXPECT_EQ(lines, 101U);
      EXPECT_TRUE(streamed == text(bytes).text);
    }
  }
}

TEST(Table, FindsTheSeparator) {
  const std::vector<std::pair<std::string, char>> cases{{"0,1,1.04\n", ','},
                                                        {"0;1;1,04;12015,9\n", ';'},
                                                        {"0 1 1,04 12015,9\n", ' '},
                                                        {"a\tb\t1,04\n", '\t'},
                                                        {"a,\tb,\t1.04\n", ','},
                                                        {"0, 1, 1.04\n", ','},
                                                        {"| a | b | 1 |\n", '|'},
                                                        {"\"a;b\",\"c;d\",1\n", ','},
                                                        {"n1,d,s,1,rack 1; U4\n", ','},
                                                        {"Results, of today\nand more words\na;b;1\n", ';'},
                                                        {"sep=;\na,b;c,d\n", ';'}};
  for (const auto& [bytes, separator] : cases) EXPECT_EQ(detect_separator(text(bytes)), separator) << bytes;
}

TEST(Table, UnquotesFieldsAndKeepsLineNumbers) {
  const TextFile file = text("# note\n a , \"b,\"\"c\"\"\" ,,\n\n,,\n\"two\nlines\",x\n\"stray,y\nlast,z");
  std::string seen;
  for (const Row& row : read_table(file))
    seen += std::to_string(row.line.number) + ':' + join(row.fields, "|") + ' ';
  EXPECT_EQ(seen, "2:a|b,\"c\" 5:two\nlines|x 7:\"stray|y 8:last|z ");
}

TEST(Table, ReadsNumbersByTheirDecimalMark) {
  EXPECT_EQ(parse_decimal(" +1,204.5", DecimalMark::point), 1204.5);
  EXPECT_EQ(parse_decimal("1.204,5", DecimalMark::comma), 1204.5);
  EXPECT_EQ(parse_decimal("1 204,5", DecimalMark::comma), 1204.5);
  EXPECT_EQ(parse_decimal("1,5E-1", DecimalMark::comma), 0.15);
  for (const char* bad : {"", "1,04", "0,123", "1234,567", "nan", "inf", "1e999", "0x10", "1.2.3", "5 us"}) {
    EXPECT_EQ(parse_decimal(bad, DecimalMark::point), std::nullopt) << bad;
  }
}

TEST(Text, SuggestsOnlyCloseWords) {
  EXPECT_EQ(closest_word("Bandwith", {"latency", "bandwidth"}), "bandwidth");
  EXPECT_EQ(closest_word("colour", {"latency", "bandwidth"}), "");
}

}  // namespace
}  // namespace fabscope::text_samples
