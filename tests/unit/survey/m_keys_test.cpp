#include "fabscope/survey/m_keys.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <fstream>

#include "surveying.hpp"

namespace fabscope::survey::fake {
namespace {

MKeys keys_of(const std::string& text) { return MKeys(decode_text("keys", text)); }

TEST(MKeys, TakesOneKeyOrOneForEachPort) {
  EXPECT_EQ(keys_of("\xef\xbb\xbf# ours\r\n\r\n  0xFEDCBA9876543210 \r\n").of(7), 0xfedcba9876543210);
  const MKeys keys = keys_of("0x1 0xa\n\n0x2\t0xb\n\n\"0x3\",\"0xb\"\n");
  EXPECT_EQ(keys.of(1), 0xa);
  EXPECT_EQ(keys.of(9), 0xb);
  EXPECT_TRUE(keys.lacks_neighbors());
}

TEST(MKeys, ARefusalNamesTheLineAndQuotesNothing) {
  for (const std::string text :
       {"\n5ec4e7", "\n0x5ec4e7g", "\n0x5ec4e75ec4e75ec4e7", "0x5ec4e7\n0x5ec4e7", "\n0x1 0x5ec4e7 0x5ec4e7",
        "\n5ec4e7 0x1", "0x1 0x2\n0x1 0x5ec4e7", "0x1 0x2\n0x5ec4e7"}) {
    EXPECT_THAT(refusal([&] { keys_of(text); }),
                testing::AllOf(HasSubstr("keys, line 2"), Not(HasSubstr("5ec"))));
  }
  EXPECT_THAT(refusal([&] { keys_of("# none\n"); }), HasSubstr("no M_Key"));
}

TEST_F(Surveying, NeedsTheKeyOfAProtectedSubnet) {
  for (Node& each : subnet.nodes) each.m_key = 0x5ec4e7;
  EXPECT_THAT(refusal([&] { take(); }), HasSubstr("--m-keys"));
  take({.m_keys_path = text_samples::ScratchFile("0x5ec4e7\n").path()});
  expect_whole_tree();
}

TEST_F(Surveying, FindsEachPortsKeyWithoutTryingAny) {
  const auto port_guid = [](const Node& each, int number) {
    return each.guid + (each.is_switch ? 0 : number);
  };
  std::string keys;
  std::string neighbors;
  for (Node& each : subnet.nodes) {
    each.m_key = 0x5ec00000 + each.guid;
    keys += fmt::format("{:#018x} {:#018x}\n\n", port_guid(each, 1), each.m_key);
    for (int number = 1; number < std::ssize(each.ports); ++number) {
      const Port& end = each.ports[number];
      if (end.peer < 0) continue;
      neighbors += fmt::format("{:#018x}:{} {:#018x}:{}\n\n", port_guid(each, number), number,
                               port_guid(subnet.nodes[end.peer], end.peer_port), end.peer_port);
    }
  }
  std::string folder = testing::TempDir() + "fabscope-keys-XXXXXX";
  ASSERT_NE(mkdtemp(folder.data()), nullptr);
  const SurveyOptions options{.m_keys_path = folder + "/guid2mkey"};
  std::ofstream(options.m_keys_path) << keys;
  take(options);
  EXPECT_THAT(seen.fabric.notes, testing::Contains(HasSubstr("'neighbors'")));

  std::ofstream(folder + "/neighbors") << neighbors;
  subnet.wrong_keys = 0;
  take(options);
  expect_whole_tree();
  EXPECT_EQ(subnet.wrong_keys, 0);
  std::filesystem::remove_all(folder);
}

}  // namespace
}  // namespace fabscope::survey::fake
