#include <algorithm>

#include "base/json_reader.h"
#include "base/text.h"
#include "ingest/formats.h"
#include "ingest/round/logged_values.h"
#include "ingest/text/csv_cells.h"

// What view/export_table.cpp writes, as CSV or JSON Lines. Columns go by name, so they may be reordered or removed.
namespace gpuwhy::ingest {
namespace {

constexpr size_t kMostColumns = 1024;

// Of an object on one line. Its nulls, arrays and objects are no columns.
std::optional<std::vector<JsonItem>> scalar_members(std::string_view line) {
  constexpr size_t kLongestJsonRow = size_t{1} << 16;
  if (line.size() > kLongestJsonRow) return std::nullopt;
  auto row = parse_json(line);
  if (!row || !row->is_object()) return std::nullopt;
  std::erase_if(row->items, [](const JsonItem& item) { return item.is_null() || item.is_array() || item.is_object(); });
  return std::move(row->items);
}

bool marks(std::string_view line) {
  if (!contains_any(line, {"_seconds", "_SECONDS", "_Seconds"})) return false;
  const std::string text = lowercase(line);
  return contains(text, "elapsed_seconds") && contains(text, "span_seconds");
}

struct Column {
  std::string name;
  std::optional<Metric> metric;
};

Column column_named(std::string_view name) {
  std::string lower = lowercase(name);
  const auto metric = metric_named(lower);
  return {std::move(lower), metric};
}

// The export has no vendor, and the advice depends on it.
std::string vendor_by_name(std::string_view name) {
  if (contains_any(name, {"AMD", "Radeon", "Instinct"})) return "amd";
  return contains(name, "Intel") ? "intel" : "";
}

Health health_named(std::string_view name) {
  for (const Health health : {Health::Asleep, Health::Lost, Health::Unresponsive}) {
    if (lowercase(name) == name_of(health)) return health;
  }
  return Health::Ok;
}

class ExportParser final : public LogParser {
 public:
  explicit ExportParser(const LogOptions& options) : timestamps_(options.date_order) {}

  Result<bool> take(const Line& line) override {
    if (trim(line.text).starts_with('{')) return take_json(line);
    if (marks(line.text)) return line.terminated ? take_header(line.text) : true;
    if (!delimiter_) return false;
    split_cells(line.text, *delimiter_, cells_);
    if (std::ranges::all_of(cells_, &std::string_view::empty)) return true;
    while (cells_.size() > columns_.size() && cells_.back().empty()) cells_.pop_back();
    if (line.terminated) return cells_.size() == columns_.size() ? take_row() : false;
    cut_ = cells_.size() != columns_.size();
    if (cut_) return true;
    last_value_cut_ = !cells_.back().empty() && lowercase(cells_.back()) != "true" && columns_.back().name != "state";
    if (last_value_cut_) cells_.back() = {};
    return take_row();
  }

  Result<> finish() override {
    if (builder.empty() && has_other_rows_)
      return fail("this export has no rows of GPUs. Pass one made without --rows, or the recording itself.");
    close();
    return {};
  }

  bool simulated() const override { return simulated_; }

  std::vector<std::string> notes() const override {
    std::vector<std::string> notes;
    notes.emplace_back(
        "An export has only the mean values of each sample, and no processes, host readings or driver errors. A "
        "recording gives a more reliable verdict.");
    if (cut_) notes.emplace_back(kCutLineNote);
    if (last_value_cut_) notes.emplace_back("The last value has no newline and may be cut, so it was left out.");
    return notes;
  }

 private:
  Result<bool> take_header(std::string_view line) {
    delimiter_ = guess_delimiter(line);
    split_cells(line, *delimiter_, cells_);
    if (cells_.size() > kMostColumns) return fail("the header has more than {} columns", kMostColumns);
    while (cells_.size() > 1 && cells_.back().empty()) cells_.pop_back();
    columns_.clear();
    for (const std::string_view name : cells_) columns_.push_back(column_named(name));
    return true;
  }

  Result<bool> take_json(const Line& line) {
    const auto fields = scalar_members(line.text);
    cut_ = !fields && !line.terminated;
    if (!fields || !marks(line.text)) return cut_;
    delimiter_.reset();
    columns_.resize(fields->size());
    cells_.clear();
    for (const JsonItem& field : *fields) {
      if (Column& column = columns_[cells_.size()]; column.name != field.key) column = column_named(field.key);
      cells_.emplace_back(field.text);
    }
    return take_row();
  }

  std::string_view cell(std::string_view name) const {
    const auto column = std::ranges::find(columns_, name, &Column::name);
    const std::string_view text = column == columns_.end() ? "" : cells_[column - columns_.begin()];
    // What csv_cell() puts before text that would be a formula.
    const bool guarded = delimiter_ && text.starts_with('\'') && trim(text.substr(1)).find_first_of("=+-@") == 0;
    return text.substr(guarded ? 1 : 0);
  }

  std::optional<double> seconds(std::string_view name) const {
    const auto quantity = parse_quantity(cell(name), false);
    const bool fits =
        quantity && quantity->unit.empty() && quantity->number >= 0 && quantity->number < to_seconds(kLongestDuration);
    return fits ? std::optional(quantity->number) : std::nullopt;
  }

  Entity describe() const {
    const bool is_instance = !cell("parent").empty() || !cell("instance").empty();
    Entity device{.kind = is_instance ? EntityKind::Instance : EntityKind::Gpu,
                  .id = kept_text(cell("gpu")),
                  .host = kept_text(cell("host")),
                  .name = kept_text(cell("name")),
                  .index = parse_device_number(cell("index")),
                  .vendor = vendor_by_name(cell("name")),
                  .parent = kept_text(cell("parent")),
                  .instance = parse_device_number(cell("instance"))};
    if ((device.id.starts_with("GPU-") || device.id.starts_with("MIG-")) && !contains(device.id, "/"))
      device.uuid = device.id;
    if (device.id.empty()) device.id = gpu_id(device);
    return device;
  }

  // False if a value is not a number.
  bool read_metrics(Observation& device) const {
    for (size_t i = 0; i < columns_.size(); ++i) {
      const auto metric = columns_[i].metric;
      if (!metric || info(*metric).scope != EntityKind::Gpu || cells_[i].empty()) continue;
      const auto quantity = parse_quantity(cells_[i], info(*metric).decimals <= 0);
      if (quantity && quantity->unit.empty()) {
        add_logged(device, *metric, quantity->number);
      } else if (!is_one_of(lowercase(cells_[i]), {"na", "n/a", "#n/a", "nan", "null"})) {
        return false;
      }
    }
    return true;
  }

  Result<bool> take_row() {
    const auto elapsed = seconds("elapsed_seconds");
    const auto span = seconds("span_seconds");
    Observation observation{.health = health_named(cell("health"))};
    if (!elapsed || !span || !read_metrics(observation)) return false;
    if (observation.readings.empty() && cell("health").empty()) {
      has_other_rows_ = true;
      return true;
    }
    if (cell("gpu").empty() && cell("index").empty() && cell("health").empty()) return false;  // a row of totals
    const auto time = timestamps_.parse(cell("time"));
    if (!time && timestamps_.met_ambiguous_date()) return refuse_ambiguous_date(cell("time"));
    simulated_ = simulated_ || lowercase(cell("simulated")) == "true";

    Entity device = describe();
    if (*elapsed != elapsed_ || builder.find(device.id) != nullptr) close();
    if (builder.empty()) {
      elapsed_ = *elapsed;
      builder.time = exact(time, from_seconds(*elapsed));
      builder.length = from_seconds(*span);
    }
    const EntityPtr added = builder.add(std::move(device), std::move(observation)).entity;
    for (const std::string_view pod : split_words(cell("allocated_to"))) {
      const size_t slash = pod.find('/');
      if (slash == std::string_view::npos || slash + 1 == pod.size()) continue;
      builder.add_allocation(
          *added, {.pod = kept_text(pod.substr(slash + 1)), .pod_namespace = kept_text(pod.substr(0, slash))});
    }
    return true;
  }

  // The time has only milliseconds, and a spreadsheet may have dropped even its seconds. The elapsed time is exact,
  // and is used for as long as the two agree.
  std::optional<Timestamp> exact(std::optional<Timestamp> time, Duration elapsed) {
    if (!time) return std::nullopt;
    const bool agrees = start_ && elapsed > 0s && std::chrono::abs(*start_ + elapsed - time->time) <= 1min;
    if (!agrees) start_ = time->time - elapsed;
    return Timestamp{start_.value_or(Time{}) + elapsed, time->zoned};
  }

  void close() {
    if (!builder.empty()) end_tick();
  }

  TimestampParser timestamps_;
  std::optional<char> delimiter_;  // none in JSON Lines, where the columns are those of the line at hand
  std::vector<Column> columns_;
  std::vector<std::string_view> cells_;
  double elapsed_ = 0;  // of the builder's tick
  std::optional<Time> start_;
  bool simulated_ = false;
  bool has_other_rows_ = false;
  bool cut_ = false;
  bool last_value_cut_ = false;
};

}  // namespace

const LogFormat kOwnExport{
    "gpuwhy-export", "gpuwhy export", marks,
    [](const LogOptions& options) -> std::unique_ptr<LogParser> { return std::make_unique<ExportParser>(options); }};

}  // namespace gpuwhy::ingest
