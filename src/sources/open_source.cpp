#include "sources/open_source.h"

#include <algorithm>

#include "base/safe_text.h"
#include "base/text.h"
#include "collect/python/stack_source.h"
#include "ingest/job_log/job_log_source.h"
#include "ingest/open_log.h"
#include "ingest/wandb/record_reader.h"
#include "ingest/wandb/run_file.h"
#include "net/url.h"
#include "os/file.h"
#include "os/input.h"
#include "os/output_file.h"
#include "sources/demo/demo.h"
#include "sources/dump_files.h"
#include "sources/history_source.h"
#include "sources/merge/merged_source.h"
#include "sources/nccl_source.h"
#include "sources/overlap/joined_histories.h"
#include "sources/overlap/look_ahead.h"
#include "sources/remote/dcgm_exporter.h"
#include "sources/remote/open_remote.h"
#include "sources/servers/server_source.h"
#include "sources/spread_recording.h"
#include "sources/trace_files.h"
#include "sources/wandb_runs.h"
#include "store/history/segments.h"
#include "store/recording_source.h"
#include "store/unpack.h"

namespace gpuwhy::sources {
namespace {

// Enough to find a second frame behind a damaged first one.
constexpr size_t kBytesToTellDamagedRecording = size_t{1} << 18;

constexpr int kMostLayersOfPacking = 2;
constexpr size_t kMostFiles = 512;  // each stays open

// Adds what the bytes' own stream has to say, as of a compressed file that is cut short.
class WithStreamNotes final : public WrappedSource {
 public:
  WithStreamNotes(std::unique_ptr<Source> source, std::shared_ptr<const os::ByteStream> stream)
      : WrappedSource(std::move(source)), stream_(std::move(stream)) {}

  std::vector<std::string> notes() const override {
    std::vector<std::string> notes = stream_->notes();
    std::ranges::move(WrappedSource::notes(), std::back_inserter(notes));
    return notes;
  }

 private:
  std::shared_ptr<const os::ByteStream> stream_;
};

Result<std::unique_ptr<Source>> open_by_content(std::unique_ptr<os::Input> input, const ingest::LogOptions& options,
                                                int layers = 0) {
  auto start = input->peek(16);
  // Text is not waited for, since it may be trickling out of nvidia-smi.
  const bool may_be_damaged = start && !store::looks_like_recording(*start) &&
                              contains(*start, std::string_view("\0", 1)) && !store::is_packed(*start) &&
                              !ingest::wandb::looks_like_run_file(*start);
  if (may_be_damaged && !input->is_dry()) start = input->peek(kBytesToTellDamagedRecording);
  if (!start) return fail(start.error());
  if (start->empty()) return fail("{} is empty", input->name());
  // A recording that is packed may be stored as it is, signature and all.
  if (store::is_packed(*start)) {
    if (layers == kMostLayersOfPacking) return fail("{} has more than two layers of compression", input->name());
    return store::unpack(std::move(input)).and_then([&](std::unique_ptr<os::Input> inner) {
      return open_by_content(std::move(inner), options, layers + 1);
    });
  }
  const bool is_like_a_dump = may_be_dump(*start);
  const bool is_a_run_file = ingest::wandb::looks_like_run_file(*start);
  const bool is_a_recording = store::looks_like_recording(*start);
  if (!is_a_run_file && !is_a_recording && is_trace(*input)) return open_trace(std::move(input));
  if (is_like_a_dump) return open_dump(std::move(input));
  auto stream = input->stream();
  const std::string metadata = is_a_run_file ? wandb_metadata_of(input->name()) : "";
  auto source = is_a_run_file    ? ingest::wandb::open_run_file(std::move(input), options, metadata)
                : is_a_recording ? store::open_recording(std::move(input))
                                 : ingest::open_log(std::move(input), options);
  if (!source) return source;
  return std::make_unique<WithStreamNotes>(std::move(*source), std::move(stream));
}

// "node1=gpu.csv", unless a file has that very name.
std::pair<std::string, std::string> machine_and_path(const std::string& name) {
  const size_t equals = name.find('=');
  const bool is_named = equals != std::string::npos && equals > 0 && equals < name.find('/') && !os::path_exists(name);
  return is_named ? std::pair(shortened(name.substr(0, equals), 60), name.substr(equals + 1))
                  : std::pair(std::string(), name);
}

Result<std::unique_ptr<Source>> open_file(const std::string& path, const SourceOptions& options) {
  if (is_remote(path)) {
    if (!options.selection.since)
      return fail_usage("{} is a live source, and a file is from the past; to merge them, pass --since",
                        net::url_to_show(path));
    SourceOptions alone = options;
    alone.source = path;
    alone.more_sources.clear();
    return open_remote(alone);
  }
  if (path.starts_with(kDemoPrefix)) return open_demo(path.substr(kDemoPrefix.size()));
  if (path != "-" && os::is_folder(path)) {
    const auto run_file = wandb_file_in(path);
    if (!run_file) return fail(run_file.error());
    return *run_file && !os::is_folder(**run_file) ? open_file(**run_file, options)
                                                   : open_history_source(path, options);
  }
  auto input =
      os::Input::open(path, options.log.follow ? std::optional(os::Follow{options.live.length}) : std::nullopt);
  if (!input) return fail(input.error());
  ingest::LogOptions log_options = options.log;
  log_options.keeps_all_gpus = !options.selection.gpus.empty();
  auto source = open_by_content(std::move(*input), log_options);
  const bool may_be_cut = options.selection.since || options.selection.until || !options.more_sources.empty() ||
                          options.detail == store::HistoryDetail::UsageByMinute;
  if (!source || !may_be_cut || (*source)->info().kind != SourceKind::Recording) return source;
  return with_usage_spread(std::move(*source));
}

// Sources that are read as one: a machine's histories and files of them, or else a single other source.
struct Group {
  std::string machine;
  std::optional<Sample> first;  // only of a history
  std::vector<std::unique_ptr<Source>> sources;
};

Result<> add_to_groups(const std::string& path, const std::string& machine, const SourceOptions& options,
                       std::vector<Group>& groups, ingest::JobLogs& job_logs) {
  auto opened = open_file(path, options);
  if (!opened && os::path_exists(path)) {
    job_logs.leave_out(opened.error());
    return {};
  }
  if (!opened) return fail(opened.error());
  if ((*opened)->info().kind == SourceKind::JobLog) return job_logs.add(**opened);
  auto source = std::make_unique<LookAhead>(std::move(*opened));
  Group own{machine};
  if (!options.log.follow && (os::is_folder(path) || store::is_segment_name(base_name(path)))) {
    const auto first = source->peek();
    if (!first) return fail(first.error());
    if (*first != nullptr) own.first = **first;
  }
  const auto same = std::ranges::find_if(groups, [&](const Group& group) {
    return own.first && group.first && group.machine == machine && is_same_machine(*own.first, *group.first);
  });
  (same != groups.end() ? *same : groups.emplace_back(std::move(own))).sources.push_back(std::move(source));
  return {};
}

Result<std::unique_ptr<Source>> open_files(const SourceOptions& options) {
  const std::vector<std::string> paths = options.paths();
  if (std::ranges::all_of(paths, is_remote)) return open_remote(options);
  std::vector<std::string> others = paths;
  const std::vector<std::string> dumps = take_dump_paths(others);
  if (others.empty()) return open_dumps(dumps);
  const std::vector<std::string> traces = take_trace_paths(others);
  if (traces.size() == paths.size()) return open_traces(traces);
  if (paths.size() == 1) return open_file(paths.front(), options);
  if (others.size() > kMostFiles) return fail_usage("at most {} files can be merged", kMostFiles);
  if (std::ranges::count(paths, "-") > 1) return fail_usage("standard input can be read only once");
  const std::vector<std::string> machines = options.machines();
  std::vector<Group> groups;
  ingest::JobLogs job_logs;
  for (size_t i = 0; i < paths.size(); ++i) {
    if (std::ranges::count(others, paths[i]) == 0) continue;
    if (auto added = add_to_groups(paths[i], machines[i], options, groups, job_logs); !added)
      return fail(added.error());
  }
  if (auto read = job_logs.check(); !read) return fail(read.error());
  std::vector<MergePart> parts;
  parts.reserve(groups.size());
  for (Group& group : groups) parts.push_back({join_histories(std::move(group.sources)), group.machine});
  for (const auto& [files, open] : {std::pair(&dumps, &open_dumps), std::pair(&traces, &open_traces)}) {
    if (files->empty()) continue;
    auto source = open(*files);
    if (!source) return source;
    parts.push_back({std::move(*source)});
  }
  const auto with_logs = [&](std::unique_ptr<Source> source) { return std::move(job_logs).after(std::move(source)); };
  if (parts.size() <= 1) return with_logs(parts.empty() ? nullptr : std::move(parts.front().source));
  return merge(std::move(parts)).map(with_logs);
}

Result<std::unique_ptr<Source>> open_whole(const SourceOptions& options) {
  if (!options.is_live() && (!options.live.progress_file.empty() || !options.live.metrics_url.empty())) {
    return fail_usage("--progress and --metrics-url follow a running job; for a file, pass --tokens-per-second");
  }
  if (!options.is_live() && !options.dcgm_exporter.empty())
    return fail_usage("--dcgm-exporter adds to this machine's own readings; to read one alone, give its URL as SOURCE");
  if (!options.is_live() && options.live.bmc.asked_for)
    return fail_usage("--bmc reads this machine as it is now, and cannot be used with a file or a demo");
  if (!options.is_live() && options.source.empty()) return open_this_machines_histories(options);
  if (!options.is_live()) return open_files(options);
  if (options.log.follow) return fail_usage("--follow needs a file; this machine is always watched live");
  if (auto usable = check_sysroot(options.live.sysroot); !usable) return fail(usable.error());
  auto live = collect::open_live(options.live);
  if (!live || options.dcgm_exporter.empty()) return live;
  return with_dcgm_counters(std::move(*live), options.dcgm_exporter, options);
}

}  // namespace

std::vector<std::string> SourceOptions::paths() const {
  std::vector<std::string> all{machine_and_path(source).second};
  for (const std::string& name : more_sources) all.push_back(machine_and_path(name).second);
  return all;
}

std::vector<std::string> SourceOptions::machines() const {
  std::vector<std::string> all{machine_and_path(source).first};
  for (const std::string& name : more_sources) all.push_back(machine_and_path(name).first);
  return all;
}

bool SourceOptions::is_watched() const {
  return is_live() || (!selection.since && std::ranges::all_of(paths(), is_remote));
}

Result<> check_sysroot(const std::string& sysroot) {
  if (sysroot.empty() || os::path_exists(sysroot + "/proc") || os::path_exists(sysroot + "/sys")) return {};
  return fail("--sysroot {} has neither proc/ nor sys/ in it", sysroot);
}

Result<> check_output_of(const SourceOptions& options, const std::string& path, bool replace) {
  for (const std::string& being_read : options.paths()) {
    if (auto free = os::check_output(path, true, being_read); !free) return free;
  }
  return os::check_output(path, replace);
}

Result<std::unique_ptr<Source>> follow_chosen_jobs(std::unique_ptr<Source> live, const SourceOptions& options) {
  const auto narrow = [&](std::unique_ptr<Source> all) {
    return collect::with_stacks(select(std::move(all), options.selection, options.may_be_empty), options.live);
  };
  return with_servers(std::move(live), narrow, options).map([&](std::unique_ptr<Source> chosen) {
    return with_nccl_status(std::move(chosen), options);
  });
}

Result<std::unique_ptr<Source>> open_source(const SourceOptions& options) {
  auto source = open_whole(options);
  if (!source) return source;
  const bool has_chosen = (*source)->info().has_chosen;
  if (options.is_live()) return follow_chosen_jobs(std::move(*source), options);
  return select(std::move(*source), has_chosen ? Selection{.gpus = options.selection.gpus} : options.selection,
                options.may_be_empty);
}

}  // namespace gpuwhy::sources
