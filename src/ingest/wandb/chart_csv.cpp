// The CSV that a chart of W&B's system metrics saves: a column of times, and one named "RUN - system/KEY" for each
// line.

#include <algorithm>
#include <map>

#include "base/safe_text.h"
#include "base/text.h"
#include "ingest/formats.h"
#include "ingest/round/logged_values.h"
#include "ingest/text/csv_cells.h"
#include "ingest/text/headed_table.h"
#include "ingest/wandb/round_queue.h"

namespace gpuwhy::ingest {
namespace {

using namespace wandb;

constexpr std::string_view kBeforeChartKey = " - system/";

bool marks_wandb_chart(std::string_view line) {
  return contains(line, " - ") && contains(lowercase(line), " - system/gpu.");
}

bool is_relative_axis(std::string_view name) { return name.starts_with("relative time") || name == "_runtime"; }

bool is_time_axis(std::string_view name) {
  return is_relative_axis(name) || name.starts_with("wall time") || name == "_timestamp";
}

class WandbChartParser final : public LogParser {
 public:
  explicit WandbChartParser(const LogOptions& options) : timestamps_(options.date_order) {}

  Result<bool> take(const Line& line) override {
    if (marks_wandb_chart(line.text)) return read_header(line.text).map([] { return true; });
    if (!table_.split_row(line)) return false;
    if (table_.is_blank()) return true;
    const auto stamp = time_in(table_.cells()[time_column_]);
    if (!stamp)
      return timestamps_.met_ambiguous_date() ? refuse_ambiguous_date(table_.cells()[time_column_])
                                              : Result<bool>(false);
    for (const Column& column : columns_) {
      const auto value = parse_quantity(table_.cells()[column.position], false);
      if (!value) continue;
      // Each run has rows of its own, since no two read their GPUs at the same moments.
      if (runs_[column.run].values[column.key.index].has(column.key)) end_round();
      if (!builder.time) builder.time = stamp;
      runs_[column.run].values[column.key.index].set(column.key, value->number);
    }
    return true;
  }

  Result<> stop_looking_ahead() override {
    if (runs_.size() == 1) end_round();
    return {};
  }

  Result<> finish() override {
    end_round();
    if (has_readings_ || columns_.empty()) return {};
    return refuse_log(
        "is a W&B chart with no readings that can be used. Save the chart of GPU utilization, or name the run's "
        "folder");
  }

  std::vector<std::string> notes() const override {
    std::vector<std::string> notes = table_.notes();
    notes.emplace_back(
        "A chart has only some of a run's readings. For a more reliable verdict, name the run's folder.");
    if (runs_.size() > 1)
      notes.push_back(sprint("The chart has {} runs, each shown as a machine. Choose one with --host.", runs_.size()));
    return notes;
  }

 private:
  struct Column {
    size_t position = 0;
    size_t run = 0;
    GpuKey key;
  };

  struct ChartedRun {
    Machine machine;
    std::map<int, GpuValues> values;  // of the open round, by index
  };

  Result<> read_header(std::string_view line) {
    end_round();
    table_.set_header(line);
    const auto axis = std::ranges::find_if(table_.names(), is_time_axis);
    if (axis == table_.names().end()) {
      return fail("the chart's X axis is '{}'. Set it to Relative Time or Wall Time, and save it again",
                  shortened(table_.names().front(), 40));
    }
    time_column_ = static_cast<size_t>(axis - table_.names().begin());
    is_relative_ = is_relative_axis(*axis);
    std::vector<std::string_view> names;
    split_cells(line, guess_delimiter(line), names);
    columns_.clear();
    runs_.clear();
    for (size_t position = 0; position < table_.names().size(); ++position) add_column(position, names[position]);
    if (columns_.size() > kMostGpus) return fail("the chart has more than {} lines", kMostGpus);
    return {};
  }

  void add_column(size_t position, std::string_view name) {
    const std::string lower = lowercase(name);
    const size_t end = lower.rfind(kBeforeChartKey);
    if (end == std::string_view::npos || columns_.size() > kMostGpus) return;
    const auto key = parse_gpu_key(std::string_view(lower).substr(end + kBeforeChartKey.size()));
    if (!key) return;
    const std::string run = shortened(name.substr(0, end), 60);
    const auto known = std::ranges::find(runs_, run, [](const ChartedRun& any) { return any.machine.host; });
    const auto index = static_cast<size_t>(known - runs_.begin());
    const auto is_the_same = [&](const Column& other) { return other.run == index && other.key == *key; };
    if (known == runs_.end()) runs_.push_back({{.host = run}});
    // Two runs may have one name, and their rows must not be taken for one GPU's.
    if (std::ranges::none_of(columns_, is_the_same)) columns_.push_back({position, index, *key});
  }

  std::optional<Timestamp> time_in(std::string_view cell) {
    if (!is_relative_) return timestamps_.parse(cell);
    const auto seconds = parse_quantity(cell, false);
    if (!seconds || !seconds->unit.empty() || seconds->number < 0 || seconds->number > to_seconds(kLongestDuration))
      return std::nullopt;
    return Timestamp{.time = Time{from_seconds(seconds->number)}, .relative = true};
  }

  void end_round() {
    for (ChartedRun& run : runs_) {
      for (const auto& [index, values] : std::exchange(run.values, {})) {
        if (!values.has_readings()) continue;
        Entity gpu = describe_gpu(index, run.machine);
        if (runs_.size() > 1) gpu.details.emplace_back("machine", run.machine.host);
        values.add_readings(builder.add(std::move(gpu)), std::nullopt, std::nullopt);
        has_readings_ = true;
      }
    }
    if (!builder.empty()) {
      builder.add(*job_entity());
      end_tick().names_its_gpus = false;  // a run may end before the others
    }
    builder.time.reset();
  }

  HeadedTable table_;
  TimestampParser timestamps_;
  std::vector<Column> columns_;
  std::vector<ChartedRun> runs_;
  size_t time_column_ = 0;
  bool is_relative_ = false;
  bool has_readings_ = false;
};

std::unique_ptr<LogParser> make_chart_parser(const LogOptions& options) {
  return std::make_unique<WandbChartParser>(options);
}

}  // namespace

const LogFormat kWandbChart{"wandb-chart", "a W&B chart", marks_wandb_chart, make_chart_parser};

}  // namespace gpuwhy::ingest
