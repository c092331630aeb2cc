#include "import_samples.hpp"

namespace fabscope::text_samples {
namespace {

TEST(PairList, EveryFormGivesTheCleanResult) {
  const std::string clean = "n1>n2 1.5, n1>n3 1200.25, n2>n1 2.5";
  for (const char* form : {
           "src,dst,latency_us\nn1,n2,1.5\nn2,n1,2.5\nn1,n3,1200.25\n",
           "\xef\xbb\xbfSRC;DST;LATENCY_US\r\nn1;n2;1,5\r\n;;\r\nN2;N1;2,5\r\nn1;n3;1.200,25",
           "Results, 3 nodes\n\nFrom\tTo\tLatency "
           "(µs)\nn1\tn2\t1.5\nn2\tn1\t2.5\nn1\tn3\t1,200.25\nAverage\t\t401\n",
           "Sending from here to there\n# src dst lat (ns)\nTotal ranks: 3\n n1  n2  1500\nn2 n1 2.5e3\nn1 "
           "n3 1200250\n",
           "n1,n2,1.5 \nsrun: job 7 queued, "
           "waiting\nsrc,dst,lat(us)\nn2,n1,2.5\nsrc,dst,lat(us)\nn1,n3,1200.25\nn1,n1,0.1\n",
           ",note,lat_max_us,dst,lat_avg_us,src\n0,\"a, "
           "b\",9,n2,\"1,5\",n1\n1,,9,n1,\"2,5\",n2\n2,,9,n3,\"1200,25\",n1\n",
           "| src | dst | latency [us] |\n|---|---|---|\n| n1 | n2 | 1.5 |\n| n2 | n1 | 2.5 |\n| n1 | n3 | "
           "1200.25 |\n",
           "[1,0]<stdout>:src,dst,latency_us\n[1,0]<stdout>:n1,n2,1.5\n[1,1]<stdout>:n2,n1,2.5\n[1,0]<stdout>"
           ":n1,n3,1200.25\n",
           " 0: src,dst,latency_us\n 0: n1,n2,1.5\n11: n2,n1,2.5\n 0: n1,n3,1200.25\n",
       }) {
    EXPECT_EQ(imported(form), clean) << form;
  }
  EXPECT_EQ(imported("n1 n2 1,5\nn2 n1 2,5\nn1 n3 1200,25\n", in_unit("us")), clean);
  EXPECT_EQ(
      imported("a,b,c,d\nn2,n1,x,1.5\nn1,n2,y,2.5\nn3,n1,z,1200.25", {.columns = "dst,src,-,latency_us"}),
      clean);
  EXPECT_EQ(imported("0,1,1.5\n0,2,2.5\n1,2,3.5\n", in_unit("us")), "0>1 1.5, 0>2 2.5, 1>2 3.5");
  EXPECT_EQ(imported("0.0,1.0,7\n", {.columns = "src,dst,latency_us"}), "0>1 7");
}

TEST(PairList, ConvertsUnits) {
  const std::vector<std::pair<std::string, std::string>> cases{{"bandwidth_MBps", "8"},
                                                               {"bandwidth((Mbytes/sec)", "8"},
                                                               {"BW average[MiB/sec]", "8.38861"},
                                                               {"bw GB/s", "8000"},
                                                               {"Gb/s", "1000"},
                                                               {"BANDWIDTH_GBPS", "1000"},
                                                               {"Throughput (Mbits/sec)", "1"},
                                                               {"LatencyNs", "1"},
                                                               {"t_typical[usec]", "1000"}};
  for (const auto& [title, value] : cases)
    EXPECT_EQ(imported("src,dst," + title + "\na,b,1000"), "a>b " + value) << title;
  EXPECT_EQ(imported("src,dst,BANDWIDTH_MBPS\na,b,1000", in_unit("MB/s")), "a>b 8");
  EXPECT_EQ(imported("src,dst,lat_us,bw\na,b,1,2", {.metric = ImportMetric::latency}), "a>b 1");
}

TEST(PairList, AsksWhereItWouldHaveToGuess) {
  const std::string header = "src,dst,latency_us\nn1,n2,1.5\n";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"src,dst,latency\na,b,1", "line 1: 'latency' does not say its unit; give --unit"},
      {"src,dst,bandwidth_mbps\na,b,1", "could be bits or bytes"},
      {"src,dst,Bandwidth Mbps\na,b,1", "could be bits or bytes"},
      {"src,dst,lat_a_us,lat_b_us\na,b,1,2", "name one in --columns"},
      {"src\tdst\tlatency_ns\na\tb\t1,234", "line 2: '1,234' could be 1234 or 1.234; give --decimal"},
      {"0,1,1.5,9.5\n0,2,1.5,9.5\n", "line 1: this looks like a list of pairs with 4 columns"},
      {header + "n2,n1,1,5\n", "line 3: 'n2,n1,1,5' has 4 fields where 3 are named"},
      {header + "n2,n1,fast\n", "line 3: 'fast' is no number"},
      {header + "n2,n1,-1\n", "line 3: -1 is negative"},
      {header + ",n1,2\n", "line 3: the source is empty"},
      {header + "src,dst,latency_ns\n", "line 3: this header differs"},
      {"src,dst,lat_us,bw_gbps\nn1,n2,1.5,90\nn2,n1,1", "cut short"},
      {"src,dst,latency_us\n", "no measurement"},
      {" \n", "it is empty"}};
  for (const auto& [bytes, cause] : cases) EXPECT_THAT(imported(bytes), HasSubstr(cause));
  EXPECT_THAT(imported(header, in_unit("ns")), HasSubstr("another unit than --unit"));
  EXPECT_EQ(imported("src\tdst\tlatency_us\na\tb\t1,234", {.decimal_mark = DecimalMark::comma}), "a>b 1.234");
}

TEST(PairList, FailuresAreDataAndGapsAreCounted) {
  const TextFile file = sample("import/pairs.txt");
  EXPECT_EQ(imported(file.text),
            "0>1 1.04, 0>1 96.1276, 0>2 timeout, 1>0 1.03, 1>0 96.2107, 2>0 completion_error, 2>0 timeout");
  EXPECT_THAT(import_results(file, {}).notes,
              testing::ElementsAre(HasSubstr("skipped 1 line"), HasSubstr("1 cell without a value"),
                                   HasSubstr("1 cell with a bandwidth of 0")));
}

TEST(PairList, KeepsAllThatExportWrote) {
  const MemoryRun run = import_results(sample("import/export.csv"), {}).run;
  ASSERT_EQ(run.rows.size(), 3U);
  EXPECT_EQ(run.run_info.endpoints[0].host, "=a");
  EXPECT_EQ(run.run_info.endpoints[1].name(), "b,\"c\"/mlx5_3:2");
  EXPECT_EQ(run.run_info.endpoints[1].rail, 1);
  EXPECT_EQ(run.rows[0].latency.p99_us, 2.5);
  EXPECT_EQ(run.rows[1].transfer.bytes, 1048576000U);
  EXPECT_EQ(run.rows[1].load, Load::one_rail);
  EXPECT_EQ(run.rows[2].outcome,
            (Outcome{Status::retry_exceeded, Stage::probe, CauseKind::completion, End::destination, 12}));
  EXPECT_EQ(run.run_end.state, RunState::stopped);
  EXPECT_THAT(labels_of(run.run_info), testing::IsSupersetOf({"imported", "loopback", "software devices"}));
  EXPECT_THAT(imported(replaced(sample("import/export.csv").text, "268.43546", "100")), HasSubstr(" 100,"));
}

std::string rails_of(const std::string& pairs) {
  const MemoryRun run = import_results(text(pairs), in_unit("us")).run;
  std::string rails(name_of(run.run_info.settings.plan.rails));
  for (const Endpoint& endpoint : run.run_info.endpoints) rails += fmt::format(" {}", endpoint.rail);
  return rails;
}

TEST(PairList, FindsRails) {
  EXPECT_EQ(rails_of("a/m0:1,b/m3:1,1\n"), "same 0 0");
  EXPECT_EQ(rails_of("a/m0:1,b/m0:1,1\na/m1:1,b/m1:1,1\nc/m1:1,d/m1:1,1\n"), "same 0 1 0 1 1 1");
  // Host c has its devices the other way round.
  EXPECT_EQ(rails_of("a/m0,b/m0,1\na/m0,c/m1,1\na/m1,b/m1,1\na/m1,c/m0,1\n"), "same 0 1 0 1 1 0");
  EXPECT_EQ(rails_of("a/m0,b/m0,1\na/m0,b/m1,1\na/m1,b/m0,1\n"), "cross 0 1 0 1");
}

TEST_F(RealData, PairListsAndTriangles) {
  const std::vector<std::tuple<std::string, std::size_t, std::size_t>> truths{{"alaska-ib.out", 16, 2},
                                                                              {"alaska-roce.out", 16, 2},
                                                                              {"csd3-ib.out", 56, 2},
                                                                              {"epyc-7773x.csv", 128, 1},
                                                                              {"ryzen-5950x.csv", 32, 1}};
  for (const auto& [name, endpoints, metrics] : truths) {
    const MemoryRun run = import_results(read_text_file(real("matrices/" + name)),
                                         metrics == 1 ? in_unit("ns") : ImportOptions{})
                              .run;
    EXPECT_EQ(run.run_info.endpoints.size(), endpoints) << name;
    EXPECT_EQ(run.rows.size(), metrics * endpoints * (endpoints - 1)) << name;
  }
}

}  // namespace
}  // namespace fabscope::text_samples
