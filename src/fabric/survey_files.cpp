#include "fabscope/fabric/survey_files.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <unordered_set>
#include <utility>

#include "fabscope/core/error.hpp"
#include "fabscope/core/text.hpp"
#include "readers.hpp"
#include "survey_join.hpp"

namespace fabscope {
namespace {

constexpr std::uint64_t max_listing_bytes = 2ULL << 30;  // db_csv has many sections that are passed over
constexpr const char* known_listings =
    "the output of ibnetdiscover, iblinkinfo, ibqueryerrors, dump_fts or lldpctl -f json, or ibdiagnet's "
    "db_csv or net_dump_ext";

bool describes_cabling(SiteFileKind kind) { return kind <= SiteFileKind::lldp; }

struct GivenFile {
  SiteFile file;
  std::string folder;  // that it was found in; there its place in the order says nothing of its time
};

std::vector<GivenFile> files_of_folder(const std::string& folder, std::vector<std::string>& notes) {
  const auto stem = [](const SiteFile& file) { return std::filesystem::path(file.path()).stem(); };
  std::vector<SiteFile> files;
  std::set<std::filesystem::path> ibdiagnet_runs;
  bool infiniband = false;
  for (const std::string& path : files_at(folder)) {
    const SiteFile& file = files.emplace_back(path);
    if (file.kind() == SiteFileKind::db_csv) ibdiagnet_runs.insert(stem(file));
    infiniband = infiniband || (file.kind() != SiteFileKind::lldp && file.kind() != SiteFileKind::other);
  }
  std::ranges::stable_sort(files, {}, &SiteFile::kind);
  std::vector<GivenFile> taken;
  std::vector<std::string> passed_over;
  for (SiteFile& file : files) {
    // ibdiagnet writes its cabling in other tools' forms too.
    const bool repeats = file.kind() < SiteFileKind::db_csv && ibdiagnet_runs.contains(stem(file));
    if (repeats || file.kind() == SiteFileKind::other || (infiniband && file.kind() == SiteFileKind::lldp)) {
      passed_over.push_back(printable(std::filesystem::path(file.path()).filename().string()));
    } else {
      taken.push_back({std::move(file), folder});
    }
  }
  if (taken.empty()) fail_in(folder, fmt::format("no file in this folder is {}", known_listings));
  constexpr std::size_t most_named = 32;
  const std::size_t count = passed_over.size();
  passed_over.resize(std::min(count, most_named));
  if (count != 0) {
    notes.push_back(fmt::format("{}: passed over {}: {}{}", printable(folder), counted(count, "file"),
                                join(passed_over, ", "), count > most_named ? ", ..." : ""));
  }
  return taken;
}

Listing parse_listing(SiteFileKind kind, const TextFile& file) {
  switch (kind) {
    case SiteFileKind::iblinkinfo:
      return parse_iblinkinfo(file);
    case SiteFileKind::db_csv:
      return parse_db_csv(file);
    case SiteFileKind::ibqueryerrors:
      return parse_ibqueryerrors(file);
    case SiteFileKind::net_dump_ext:
      return parse_net_dump_ext(file);
    default:
      return {.survey = {.fabric = parse_topology(file)}};
  }
}

// libibnetdisc's own message, where its errors were saved too. What lies behind that port may be missing.
void note_failed_queries(const TextFile& file, Survey& survey) {
  const std::size_t at = file.text.find(") bad status ");
  if (at == std::string::npos) return;
  add_gap(survey, fmt::format("in {}, line {}, a node did not answer", printable(file.name),
                              1 + std::count(file.text.begin(), file.text.begin() + at, '\n')));
}

// Sorts InfiniBand's files into moments.
class Moments {
 public:
  void add(GivenFile given) {
    const std::string path = given.file.path();
    const SiteFileKind kind = given.file.kind();
    if (kind == SiteFileKind::routes) {
      if (!cabling_) fail_in(path, "forwarding tables need the cabling too: add the output of ibnetdiscover");
      routes_source_ = given.folder.empty() ? path : given.folder;
      routes_.push_back(std::move(given.file));
      return;
    }
    const TextFile text = given.file.take_text(max_listing_bytes);
    Listing listing = parse_listing(kind, text);
    note_failed_queries(text, listing.survey);
    require_same_fabric(path, listing.survey);
    const bool is_cabling = describes_cabling(kind);
    if (!listings_.empty() && (is_cabling || overlap(listing, listings_.back()))) {
      const bool alike = is_cabling && !overlap(listing, listings_.back()) &&
                         have_same_cables(listing.survey.fabric, listings_.back().survey.fabric);
      if (!alike && !given.folder.empty() && given.folder == last_folder_) {
        fail_in(
            given.folder,
            fmt::format(
                "{} and {} are of different moments; name the files in the order in which they were taken",
                printable(last_path_), printable(path)));
      }
      add_routes();
      if (!is_cabling) listings_.push_back(cabling_.value_or(Listing{}));
    }
    if (is_cabling) {
      cabling_ = cabling_of(listing);
      listings_.push_back(std::move(listing));
    } else {
      if (listings_.empty()) listings_.emplace_back();
      join_readings(path, listing, listings_.back());
    }
    last_path_ = path;
    last_folder_ = given.folder;
  }

  std::vector<Listing> finish() {
    add_routes();
    return std::move(listings_);
  }

 private:
  void require_same_fabric(const std::string& path, const Survey& survey) {
    std::vector<std::uint64_t> own;
    for (const FabricNode& node : survey.fabric.nodes) {
      own.push_back(node.guid);
      for (const FabricPort& port : node.ports) own.push_back(port.guid);
    }
    std::erase(own, 0);
    // Two lists of errors can be of one fabric and name different nodes.
    only_errors_ = only_errors_ && survey.lists_only_errors;
    if (!only_errors_ && !guids_.empty() && !own.empty() &&
        std::ranges::none_of(own, [&](std::uint64_t guid) { return guids_.contains(guid); }))
      fail_in(path,
              fmt::format("it shares no GUID with {}; are both of the same fabric?", printable(first_path_)));
    if (first_path_.empty()) first_path_ = path;
    guids_.insert(own.begin(), own.end());
  }

  void add_routes() {
    if (!routes_.empty())
      read_routes(routes_source_, std::exchange(routes_, {}), listings_.back().survey.fabric);
  }

  std::vector<Listing> listings_;
  std::optional<Listing> cabling_;  // the latest
  std::vector<SiteFile> routes_;    // of the last listing
  std::string routes_source_;
  std::unordered_set<std::uint64_t> guids_;
  bool only_errors_ = true;
  std::string first_path_;
  std::string last_path_;
  std::string last_folder_;
};

std::vector<Listing> read_listings(std::vector<GivenFile> files) {
  const auto is_lldp = [](const GivenFile& given) { return given.file.kind() == SiteFileKind::lldp; };
  if (std::ranges::all_of(files, is_lldp)) {
    std::vector<TextFile> texts;
    for (GivenFile& given : files) texts.push_back(given.file.take_text(default_max_file_bytes));
    return {Listing{.survey = {.fabric = parse_lldp(texts)}}};
  }
  if (const auto lldp = std::ranges::find_if(files, is_lldp); lldp != files.end())
    fail_in(lldp->file.path(), "it is of an Ethernet, and other files are of InfiniBand; import them apart");
  const auto cabling = std::ranges::find_if(
      files, [](const GivenFile& given) { return describes_cabling(given.file.kind()); });
  if (cabling != files.end()) std::rotate(files.begin(), cabling, cabling + 1);
  Moments moments;
  for (GivenFile& given : files) moments.add(std::move(given));
  return moments.finish();
}

}  // namespace

ImportedSurveys import_surveys(std::vector<SiteFile> files, const std::optional<TextFile>& node_name_map) {
  if (files.empty()) throw InputError("there is no file to import");
  std::vector<GivenFile> given;
  std::vector<std::string> notes;
  for (SiteFile& file : files) {
    if (file.kind() == SiteFileKind::folder) {
      for (GivenFile& found : files_of_folder(file.path(), notes)) given.push_back(std::move(found));
    } else if (file.kind() == SiteFileKind::other) {
      const bool empty = trim(file.take_text(max_listing_bytes).text).empty();  // or says that it is no text
      fail_in(file.path(), empty ? "it is empty"
                                 : fmt::format("it is not {}. A list of pairs or a matrix is imported alone",
                                               known_listings));
    } else {
      given.push_back({std::move(file), {}});
    }
  }
  ImportedSurveys imported;
  for (const GivenFile& one : given) {
    imported.paths.push_back(one.file.path());
    const std::string form(name_of(one.file.kind()));
    if (std::ranges::count(imported.forms, form) == 0) imported.forms.push_back(form);
  }
  for (Listing& listing : read_listings(std::move(given))) {
    Survey& survey = listing.survey;
    survey.origin = Origin::imported;
    if (node_name_map) apply_node_name_map(*node_name_map, survey.fabric);
    if (imported.surveys.empty())
      survey.fabric.notes.insert(survey.fabric.notes.end(), notes.begin(), notes.end());
    imported.surveys.push_back(std::make_shared<Survey>(std::move(survey)));
  }
  return imported;
}

}  // namespace fabscope
