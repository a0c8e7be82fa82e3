#include <algorithm>
#include <map>

#include "base/text.h"
#include "base/units.h"
#include "ingest/formats.h"
#include "ingest/round/logged_values.h"
#include "ingest/text/csv_cells.h"
#include "ingest/windows/windows_columns.h"

// CSV from typeperf, relog or logman: a row a tick, and a column for each process on each engine of each adapter.
// As in Task Manager, an engine's load is the sum over its processes, and a GPU's is that of its busiest engine.
namespace gpuwhy::ingest {
namespace {

constexpr size_t kMostAdapters = 256;
// A counter that restarts gives one absurd value. Values a little over 100 are only jitter.
constexpr double kMostPercent = 200;
// Every window on the desktop has counters. A process is listed from when it reaches either of these.
constexpr double kListedLoad = 0.1;
constexpr double kListedMemory = 512 * kMiB;

bool marks(std::string_view line) {
  const size_t at = line.substr(0, 4).find('(');
  return at != std::string_view::npos && is_one_of(lowercase(line.substr(at, 9)), {"(pdh-csv ", "(pdh-tsv "});
}

// Windows writes "03/01/2026 14:05:09.123", month first, in every locale. Other forms are a spreadsheet's.
bool is_as_windows_wrote(std::string_view time) {
  constexpr std::string_view kForm = "00/00/0000 00:00:00.000";
  return std::ranges::equal(time, kForm, [](char c, char form) { return form == '0' ? is_digit(c) : c == form; });
}

// One GPU's or one process's figures in a row.
struct Tally {
  std::map<std::string_view, std::pair<std::optional<Metric>, double>> engines;  // each one's kind and load
  std::map<Metric, double> bytes;

  void add(const WindowsCounter& counter, double value) {
    if (!counter.engine.empty()) {
      auto& [kind, load] = engines[counter.engine];
      kind = counter.metric;
      load = std::min(load + value / 100, 1.0);
    } else if (counter.metric) {
      bytes[*counter.metric] += value;
    }
  }

  // Of all engines, if no kind is given.
  std::optional<double> busiest(std::optional<Metric> kind = std::nullopt) const {
    std::optional<double> most;
    for (const auto& [name, engine] : engines) {
      if (!kind || engine.first == kind) most = std::max(most.value_or(0), engine.second);
    }
    return most;
  }
};

class CounterParser final : public LogParser {
 public:
  explicit CounterParser(const LogOptions& options)
      : own_times_(options.date_order == DateOrder::Unknown ? DateOrder::MonthFirst : options.date_order),
        other_times_(options.date_order) {}

  Result<bool> take(const Line& line) override {
    if (marks(line.text)) return line.terminated ? read_header(line.text) : true;
    if (width_ == 0) return false;
    const std::string_view text = trim(line.text);
    if (text.starts_with("Exiting, please wait") || text.starts_with("The command completed")) return true;
    split_cells(line.text, delimiter_, cells_);
    if (std::ranges::all_of(cells_, &std::string_view::empty)) return true;
    const std::string_view stamp = cells_.front();
    if (cells_.size() == 1 || stamp.empty()) return false;
    const auto time = (is_as_windows_wrote(stamp) ? own_times_ : other_times_).parse(stamp);
    if (!time && other_times_.met_ambiguous_date()) return refuse_ambiguous_date(stamp);
    // Excel keeps only "05:09.1" of such a time.
    if (!time && !(is_digit(stamp.front()) && contains(stamp, ":") && cells_.size() == width_)) return false;

    while (cells_.size() > width_ && cells_.back().empty()) cells_.pop_back();
    const bool ends_whole = text.ends_with('"') && std::ranges::count(text, '"') % 2 == 0;
    if (!line.terminated && (cells_.size() < width_ || !ends_whole)) {
      cut_ = true;
    } else if (cells_.size() != width_) {
      ++misfits_;
    } else {
      read_row(time);
    }
    return true;
  }

  Result<> finish() override {
    if (rows_ > 0 || misfits_ == 0) return {};
    return fail(
        "no row has as many values as the header has counters. Log with logman, and convert with relog -f csv.");
  }

  std::vector<std::string> notes() const override {
    std::vector<std::string> notes{
        "Utilization is that of the busiest engine, as in Task Manager. typeperf leaves out processes that start after "
        "it, so start it after the job."};
    if (has_only_3d_)
      notes.emplace_back(
          "Only the 3D engines were logged, and CUDA or video work may run on others. Log \\GPU Engine(*).");
    if (misfits_ > 0)
      notes.push_back(
          sprint("Left out {} with more or fewer values than the header has counters.", counted(misfits_, "row")));
    if (cut_) notes.emplace_back(kCutLineNote);
    return notes;
  }

 private:
  struct Column {
    size_t cell = 0;
    int gpu = 0;
    WindowsCounter counter;
  };

  struct Listed {
    EntityPtr client;
    EntityPtr process;
  };

  Result<bool> read_header(std::string_view header) {
    // Other counters' names may hold any mark, so look only before the first.
    const size_t delimiter = header.substr(0, header.find('\\')).find_last_of(",;\t|");
    delimiter_ = delimiter == std::string_view::npos ? ',' : header[delimiter];
    split_cells(header, delimiter_, cells_);
    while (cells_.size() > 1 && cells_.back().empty()) cells_.pop_back();
    width_ = cells_.size();
    columns_.clear();
    listed_.clear();
    for (size_t i = 1; i < width_; ++i) {
      if (auto counter = parse_windows_counter(cells_[i])) columns_.push_back({i, 0, std::move(*counter)});
    }
    if (columns_.empty())
      return fail(
          "none of these Windows counters is a GPU counter. Log with: typeperf \"\\GPU Engine(*)\\Utilization "
          "Percentage\" -o gpu.csv");
    const auto is_3d = [](const Column& column) { return column.counter.metric == Metric::RenderEngine; };
    has_only_3d_ = std::ranges::any_of(columns_, is_3d) && std::ranges::all_of(columns_, [&](const Column& column) {
                     return is_3d(column) || column.counter.engine.empty();
                   });
    // Sorted, so that the GPUs' numbers do not depend on which process came first.
    std::ranges::stable_sort(columns_, {},
                             [](const Column& column) { return std::string_view(column.counter.adapter); });
    for (Column& column : columns_) {
      column.gpu = number_of(column.counter);
      if (gpus_.size() > kMostAdapters) return fail("there are more than {} adapters", kMostAdapters);
    }
    return true;
  }

  // The counters give no product name. The LUID is what tools on that machine can match, until it restarts.
  int number_of(const WindowsCounter& counter) {
    Entity gpu{.kind = EntityKind::Gpu,
               .host = counter.host,
               .name = sprint("Adapter {}", replaced(counter.adapter, "_phys_0", ""))};
    const auto known = std::ranges::find_if(
        gpus_, [&](const EntityPtr& any) { return any->host == gpu.host && any->name == gpu.name; });
    const auto number = static_cast<int>(known - gpus_.begin());
    if (known != gpus_.end()) return number;
    gpu.index = number;
    gpu.id = gpu_id(gpu);
    gpus_.push_back(share(std::move(gpu)));
    return number;
  }

  void read_row(const std::optional<Timestamp>& time) {
    std::map<int, Tally> gpus;
    std::map<std::pair<int, int>, Tally> clients;  // by GPU and PID
    bool has_values = false;
    for (const auto& [cell, gpu, counter] : columns_) {
      Tally& whole = gpus[gpu];
      // A process that is not there has a blank, or -1.
      const auto value = parse_quantity(cells_[cell], false);
      if (!value || !is_one_of(value->unit, {"", "%"}) || value->number < 0 ||
          (!counter.engine.empty() && value->number > kMostPercent))
        continue;
      has_values = true;
      if (counter.metric != Metric::ClientMemory) whole.add(counter, value->number);
      if (counter.pid && (!counter.engine.empty() || counter.metric == Metric::ClientMemory))
        clients[{gpu, *counter.pid}].add(counter, value->number);
    }
    if (!has_values) return;  // a rate needs two readings, so relog's first row is blank
    ++rows_;
    builder.time = time;
    for (const auto& [number, tally] : gpus) {
      Observation& gpu = builder.append({gpus_[number]});
      gpu.add(Metric::Utilization, tally.busiest(), {});
      for (const Metric kind : {Metric::RenderEngine, Metric::ComputeEngine, Metric::CopyEngine, Metric::Encoder,
                                Metric::Decoder, Metric::VideoEngine}) {
        if (const auto load = tally.busiest(kind)) gpu.add(kind, *load, {});
      }
      for (const auto& [metric, bytes] : tally.bytes) add_logged(gpu, metric, bytes);
    }
    add_processes(clients);
    end_tick();
  }

  void add_processes(const std::map<std::pair<int, int>, Tally>& clients) {
    std::map<std::string, EntityPtr> processes;
    for (const auto& [key, tally] : clients) {
      const auto memory = tally.bytes.empty() ? std::nullopt : std::optional(tally.bytes.begin()->second);
      if (!listed_.contains(key) && tally.busiest() < kListedLoad && memory < kListedMemory) continue;
      Listed& listed = listed_[key];
      if (!listed.client) listed = describe(*gpus_[key.first], key.second);
      Observation& client = builder.append({listed.client});
      client.add(Metric::ClientUtilization, tally.busiest(), {});
      client.add(Metric::ClientMemory, memory, {});
      processes.emplace(listed.process->id, listed.process);
    }
    for (const auto& [id, process] : processes) builder.append({process});
  }

  static Listed describe(const Entity& gpu, int pid) {
    const std::string id = sprint("{}/pid{}", gpu.host, pid);
    return {share({.kind = EntityKind::Client,
                   .id = sprint("{}/pid{}", gpu.id, pid),
                   .host = gpu.host,
                   .gpu = gpu.id,
                   .process = id,
                   .pid = pid}),
            share({.kind = EntityKind::Process,
                   .id = id,
                   .host = gpu.host,
                   .pid = pid,
                   .owner = id,
                   .job = JobKey(JobKey::Process{id})})};
  }

  TimestampParser own_times_;
  TimestampParser other_times_;
  char delimiter_ = ',';
  size_t width_ = 0;  // of the header, in cells
  std::vector<Column> columns_;
  std::vector<std::string_view> cells_;
  std::vector<EntityPtr> gpus_;
  std::map<std::pair<int, int>, Listed> listed_;
  size_t rows_ = 0;
  double misfits_ = 0;
  bool has_only_3d_ = false;
  bool cut_ = false;
};

}  // namespace

const LogFormat kWindowsCounters{
    "windows-counters", "typeperf", marks,
    [](const LogOptions& options) -> std::unique_ptr<LogParser> { return std::make_unique<CounterParser>(options); }};

}  // namespace gpuwhy::ingest
