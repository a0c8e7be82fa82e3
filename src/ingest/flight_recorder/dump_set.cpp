#include "ingest/flight_recorder/dump_set.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "ingest/flight_recorder/dump_names.h"

namespace gpuwhy::ingest {
namespace {

using DumpNotes = std::vector<std::string>;

constexpr size_t kDumpsInSample = 16;
constexpr size_t kMostFilesNamed = 3;
constexpr double kShortestGapBetweenJobs = 60;  // seconds; also covers clocks that differ between machines
constexpr int kLargestFirstRank = 4096;         // with no list of members to check them, larger numbers are PIDs

constexpr const char* kHowToName = "Each name must end in the rank within the whole job, as in trace_0 and trace_1";

class DumpSource final : public Source {
 public:
  DumpSource(std::string name, std::vector<CollectiveDump> dumps, DumpNotes notes)
      : name_(std::move(name)), dumps_(std::move(dumps)), notes_(std::move(notes)) {
    const CollectiveDump& newest = *std::ranges::max_element(dumps_, {}, &CollectiveDump::last_call);
    time_ = newest.last_call.value_or(newest.written.value_or(Time{}));
  }

  SourceInfo info() const override { return {.kind = SourceKind::FlightRecorder, .name = name_}; }
  std::vector<std::string> notes() const override { return notes_; }

  Result<std::optional<Sample>> next() override {
    if (position_ == dumps_.size()) return std::nullopt;
    Sample sample{.time = time_};
    while (position_ < dumps_.size() && sample.events.size() < kDumpsInSample)
      sample.events.push_back(event_of(std::exchange(dumps_[position_++], {}), time_));
    return sample;
  }

 private:
  std::string name_;
  std::vector<CollectiveDump> dumps_;
  DumpNotes notes_;
  Time time_;
  size_t position_ = 0;
};

struct RankedDump {
  std::string path;
  std::string series;
  CollectiveDump dump;
  std::string damage;
};

std::string some_names(const std::vector<std::string>& paths) {
  std::vector<std::string> names;
  for (const std::string& path : std::span(paths).first(std::min(paths.size(), kMostFilesNamed)))
    names.push_back(shortened(path, 200));
  if (paths.size() > names.size()) names.push_back(sprint("{} more", paths.size() - names.size()));
  return listed(names);
}

void drop_strays(std::vector<DumpFile>& files, DumpNotes& notes) {
  std::set<std::string> patterns;
  for (const DumpFile& file : files) {
    if (file.is_recognized) patterns.insert(name_pattern(file.path));
  }
  std::vector<std::string> strays;
  std::erase_if(files, [&](const DumpFile& file) {
    if (file.is_recognized || patterns.contains(name_pattern(file.path))) return false;
    strays.emplace_back(base_name(file.path));
    return true;
  });
  if (!strays.empty())
    notes.push_back(sprint("Skipped {}: not {}.", some_names(strays), strays.size() == 1 ? "a dump" : "dumps"));
}

// Many dumps list the same members.
class MemberLists {
 public:
  bool lists(const std::string& members, int rank) {
    const auto [sorted, is_new] = sorted_.try_emplace(members);
    if (is_new) std::ranges::sort(sorted->second = unpack_ranks(members));
    return std::ranges::binary_search(sorted->second, rank);
  }

 private:
  std::map<std::string, std::vector<int>> sorted_;
};

// A rank lists only the groups that it is in.
Result<> check_rank(const RankedDump& file, MemberLists& lists) {
  for (const DumpedGroup& group : file.dump.groups) {
    if (group.members.empty() || lists.lists(group.members, file.dump.rank)) continue;
    return fail("cannot tell whose dump {} is: its name has {}, but that rank is not in its process group {}. {}",
                file.path, file.dump.rank, group.name, kHowToName);
  }
  return {};
}

// The size and the process groups of the dumps that have been taken for one job's.
class JobLayout {
 public:
  // Groups may share a name, but then they share no member.
  bool fits(const CollectiveDump& dump) {
    if (size_ && (dump.world_size.value_or(*size_) != *size_ || dump.rank >= *size_)) return false;
    return std::ranges::none_of(dump.groups, [&](const DumpedGroup& group) {
      const std::set<std::string>& known = members_[group.name];
      return !group.members.empty() && !known.contains(group.members) &&
             std::ranges::any_of(known, [&](const std::string& members) { return lists_.lists(members, dump.rank); });
    });
  }

  void add(const CollectiveDump& dump) {
    if (!size_) size_ = dump.world_size;
    for (const DumpedGroup& group : dump.groups) members_[group.name].insert(group.members);
  }

 private:
  std::optional<int> size_;
  std::map<std::string, std::set<std::string>> members_;
  MemberLists lists_;
};

Result<std::vector<RankedDump>> with_ranks(std::vector<DumpFile> files, DumpNotes& notes) {
  std::vector<std::string> paths;
  std::ranges::transform(files, std::back_inserter(paths), &DumpFile::path);
  const auto names = ranks_in_names(paths);
  std::vector<RankedDump> ranked;
  std::vector<std::string> unnamed;
  MemberLists lists;
  for (size_t i = 0; i < files.size(); ++i) {
    Result<CollectiveDump>& dump = files[i].dump;
    if (!names[i]) {
      unnamed.push_back(paths[i]);
      continue;
    }
    std::string damage = dump ? "" : dump.error().message;
    RankedDump& file = ranked.emplace_back(RankedDump{
        paths[i], names[i]->series, std::move(dump).value_or(CollectiveDump{.is_damaged = true}), std::move(damage)});
    file.dump.rank = names[i]->rank;
    if (const auto checked = check_rank(file, lists); !checked) return fail(checked.error());
  }
  const auto is_plausible = [](const RankedDump& file) {
    return !file.dump.is_damaged && (file.dump.world_size || file.dump.rank <= kLargestFirstRank);
  };
  if (std::ranges::none_of(ranked, is_plausible))
    return fail("cannot tell whose dump {} is. {}", unnamed.empty() ? paths.front() : unnamed.front(), kHowToName);
  if (!unnamed.empty()) notes.push_back(sprint("Skipped {}, with no rank in the name.", some_names(unnamed)));
  return ranked;
}

// Of two files for one rank, as when it wrote both formats, the better is the later, and then the one with frames.
auto merit_of(const RankedDump& file) {
  const double last_call = to_seconds(file.dump.last_call.value_or(Time{}));
  return std::tuple(!file.dump.is_damaged, std::round(last_call * 1e3), !file.dump.frames.empty(), file.dump.written);
}

using Series = std::map<int, RankedDump*>;

// The newest first.
std::vector<Series> series_of(std::vector<RankedDump>& files) {
  std::map<std::string, Series> by_name;
  for (RankedDump& file : files) {
    RankedDump*& best = by_name[file.series][file.dump.rank];
    if (best == nullptr || merit_of(file) > merit_of(*best)) best = &file;
  }
  std::multimap<std::pair<std::optional<Time>, std::optional<Time>>, Series, std::greater<>> by_time;
  for (auto& [name, series] : by_name) {
    std::optional<Time> last_call;
    std::optional<Time> written;
    for (const auto& [rank, file] : series) {
      last_call = std::max(last_call, file->dump.last_call);
      written = std::max(written, file->dump.written);
    }
    by_time.emplace(std::pair(last_call, written), std::move(series));
  }
  std::vector<Series> sorted;
  for (auto& [time, series] : by_time) sorted.push_back(std::move(series));
  return sorted;
}

// A job overwrites only the files of those ranks that dump, so a dead rank's may be an earlier job's. Within one job,
// no rank's last call is further from the next one's than a collective may wait.
void drop_earlier_jobs(Series& chosen, std::vector<std::string>& left_out) {
  std::vector<const CollectiveDump*> newest_first;
  double gap = kShortestGapBetweenJobs;
  for (const auto& [rank, file] : chosen) {
    newest_first.push_back(&file->dump);
    // The first releases did not record the timeout, and theirs was 30 minutes at most by default.
    if (file->dump.last_call) gap = std::max(gap, file->dump.timeout_seconds > 0 ? file->dump.timeout_seconds : 1800);
  }
  std::ranges::stable_sort(newest_first, std::greater(), &CollectiveDump::last_call);
  std::optional<Time> oldest = newest_first.front()->last_call;
  JobLayout layout;
  for (const CollectiveDump* dump : newest_first) {
    const bool is_older = dump->last_call && to_seconds(*oldest - *dump->last_call) > gap;
    if (is_older || !layout.fits(*dump)) {
      left_out.push_back(chosen.extract(dump->rank).mapped()->path);
      continue;
    }
    if (dump->last_call) oldest = dump->last_call;
    layout.add(*dump);
  }
}

// Series with no rank in common may be one job's, as when each machine has its own prefix or folder.
Series newest_job(std::vector<RankedDump>& files, DumpNotes& notes) {
  Series chosen;
  std::vector<std::string> left_out;
  for (Series& series : series_of(files)) {
    if (std::ranges::none_of(series, [&](const auto& file) { return chosen.contains(file.first); })) {
      chosen.merge(series);
    } else {
      for (const auto& [rank, file] : series) left_out.push_back(file->path);
    }
  }
  drop_earlier_jobs(chosen, left_out);
  if (!left_out.empty()) {
    notes.push_back(sprint(
        "Only the newest job's dumps are explained. {} from another job or an earlier dump request, and left out: {}.",
        left_out.size() == 1 ? "1 dump is" : sprint("{} dumps are", left_out.size()), some_names(left_out)));
  }
  return chosen;
}

void note_damage(const Series& job, DumpNotes& notes) {
  size_t count = 0;
  for (const auto& [rank, file] : job) {
    if (!file->dump.is_damaged || ++count > kMostFilesNamed) continue;
    notes.push_back(sprint("{} cannot be read: {}. What rank {} did is not known.", shortened(file->path, 200),
                           shortened(file->damage, 200), rank));
  }
  if (count > kMostFilesNamed) notes.push_back(sprint("In total, {} dumps cannot be read.", count));
}

}  // namespace

Result<std::unique_ptr<Source>> open_dump_set(std::string name, std::vector<DumpFile> files) {
  DumpNotes notes;
  drop_strays(files, notes);
  if (files.empty()) return fail("{} has no flight-recorder dump", name);
  if (std::ranges::none_of(files, [](const DumpFile& file) { return file.dump.has_value(); })) {
    return fail("{} cannot be read as a flight-recorder dump: {}{}", files.front().path,
                shortened(files.front().dump.error().message, 200),
                files.size() > 1 ? sprint(". Nor can the other {}", files.size() - 1) : "");
  }
  auto ranked = with_ranks(std::move(files), notes);
  if (!ranked) return fail(ranked.error());
  const Series job = newest_job(*ranked, notes);
  note_damage(job, notes);
  std::vector<CollectiveDump> dumps;
  for (const auto& [rank, file] : job) dumps.push_back(std::move(file->dump));
  return std::make_unique<DumpSource>(std::move(name), std::move(dumps), std::move(notes));
}

}  // namespace gpuwhy::ingest
