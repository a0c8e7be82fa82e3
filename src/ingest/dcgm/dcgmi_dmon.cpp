#include <algorithm>
#include <set>

#include "base/text.h"
#include "ingest/dcgm/dcgm_parser.h"
#include "ingest/formats.h"
#include "ingest/round/logged_values.h"
#include "ingest/text/csv_cells.h"

// #Entity   GPUTL   SMACT
// ID
// GPU 0     97      0.912
//
// dcgmi prints no time, so people often put one in front of each line.
namespace gpuwhy::ingest {
namespace {

constexpr auto kNowhere = std::string_view::npos;
constexpr std::string_view kSeparators = " \t,;\"";
constexpr size_t kLongestPrefix = 64;
constexpr size_t kLongestRow = size_t{1} << 15;
constexpr size_t kMostColumns = 1024;

// Where "#Entity" or the older "# Entity" begins.
size_t find_header(std::string_view line) {
  const size_t at = line.substr(0, kLongestPrefix).find('#');
  if (at == kNowhere) return kNowhere;
  const std::string start = lowercase(line.substr(at, 9));
  const size_t size = start.starts_with("#entity") ? 7 : start.starts_with("# entity") ? 8 : 0;
  return size > 0 && start.size() > size && !is_letter(start[size]) ? at : kNowhere;
}

std::string_view take_word(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(kSeparators), text.size()));
  const std::string_view word = text.substr(0, text.find_first_of(kSeparators));
  text.remove_prefix(word.size());
  return word;
}

bool marks(std::string_view line) {
  const size_t at = find_header(line);
  if (at == kNowhere || line.size() > kLongestRow) return false;
  const std::string header = with_plain_spaces(line.substr(at));
  for (std::string_view rest = header; !rest.empty();) {
    if (dcgm_field_in_dmon(take_word(rest)) != nullptr) return true;
  }
  return false;
}

struct Row {
  std::string_view prefix;
  std::string kind;  // in lower case
  int number = 0;
  std::string_view whole;  // from the kind on
  std::string_view values;
};

std::optional<Row> find_row(std::string_view line) {
  std::string_view rest = line;
  while (!rest.empty() && line.size() - rest.size() < kLongestPrefix) {
    const std::string_view word = take_word(rest);
    std::string kind = replaced(lowercase(word), "_", "-");
    if (!is_one_of(kind, {"gpu", "gpu-i", "gpu-ci", "vgpu", "switch", "sw", "cpu", "core", "cpu-core", "connectx"}))
      continue;
    const size_t at = line.size() - rest.size() - word.size();
    const auto number = parse_device_number(take_word(rest));
    if (!number) return std::nullopt;
    if (trim(rest).starts_with("LINK ")) kind = "link";
    return Row{line.substr(0, at), std::move(kind), *number, line.substr(at), rest};
  }
  return std::nullopt;
}

std::optional<DcgmParser::Value> parse_value(std::string_view cell, const DcgmField& field) {
  if (cell.empty() || is_one_of(lowercase(cell), {"n/a", "#n/a"}))
    return DcgmParser::Value{.absence = Absence::Unsupported};
  if (cell.ends_with("...")) return DcgmParser::Value{.absence = Absence::Failed};  // too wide for its column
  // Watts and shares have three decimals, and the rest none.
  const std::string_view name = field.metric ? info(*field.metric).name : "";
  const bool whole = !name.ends_with("_watts") && !name.ends_with("_ratio") && field.scale != 1;
  const auto quantity = parse_quantity(cell, whole && !cell.ends_with(".000"));
  return quantity && quantity->unit.empty() ? std::optional(DcgmParser::Value{quantity->number}) : std::nullopt;
}

class DmonParser final : public DcgmParser {
 public:
  explicit DmonParser(const LogOptions& options) : timestamps_(options.date_order) {}

  Result<bool> take(const Line& line) override {
    if (line.text.size() > kLongestRow) return false;
    if (!has_no_break_spaces(line.text)) return take_plain(line);
    return take_plain({with_plain_spaces(line.text), line.number, line.terminated});
  }

  Result<> finish() override {
    end_round();
    return {};
  }

  std::vector<std::string> notes() const override {
    std::vector<std::string> notes = DcgmParser::notes();
    if (has_instances_)
      notes.emplace_back(
          "MIG instances have DCGM's numbers, and are assumed to be parts of the GPU listed above them.");
    if (has_others_) notes.emplace_back("Rows of compute instances, links, switches and CPUs were left out.");
    if (cut_) notes.emplace_back(kCutLineNote);
    return notes;
  }

 private:
  struct Column {
    std::string heading;  // in lower case
    const DcgmField* field = nullptr;
    size_t offset = 0;
  };

  Result<bool> take_plain(const Line& line) {
    const bool follows_header = std::exchange(after_header_, false);
    if (marks(line.text)) {
      after_header_ = true;
      // A cut header has no rows under it.
      return line.terminated ? read_header(line.text.substr(find_header(line.text))) : true;
    }
    if (columns_.empty()) return false;
    const auto row = find_row(line.text);
    if (!row) return (follows_header && has_word_id(line.text)) || line.text.find_first_not_of(kSeparators) == kNowhere;
    // dcgmi pads every value, so a line that ends in a space ends after a whole one.
    if (!line.terminated && (!split_values(*row) || kSeparators.find(line.text.back()) == kNowhere)) {
      cut_ = true;
      return true;
    }
    if (row->kind == "gpu" || row->kind == "gpu-i") return split_values(*row) ? read_row(*row) : false;
    has_others_ = true;
    return true;
  }

  static bool has_word_id(std::string_view line) {
    while (!line.empty()) {
      if (lowercase(take_word(line)) == "id") return true;
    }
    return false;
  }

  Result<bool> read_header(std::string_view header) {
    std::string_view rest = header.substr(header.find_first_of("yY") + 1);
    const bool has_cells = contains_any(rest, {",", ";"}) || (contains(rest, "\t") && !contains(trim(rest), " "));
    delimiter_ = has_cells ? std::optional(guess_delimiter(header)) : std::nullopt;
    columns_.clear();
    for (std::string_view word = take_word(rest); !word.empty(); word = take_word(rest)) {
      if (columns_.size() == kMostColumns) return fail("the header has more than {} columns", kMostColumns);
      columns_.push_back({lowercase(word), dcgm_field_in_dmon(word), header.size() - rest.size() - word.size()});
    }
    return true;
  }

  // Whether there is a cell for each column.
  bool split_values(const Row& row) {
    if (delimiter_) {
      const size_t first = row.values.find(*delimiter_);
      if (first == kNowhere) return false;
      split_cells(row.values.substr(first + 1), *delimiter_, cells_);
      while (cells_.size() > columns_.size() && cells_.back().empty()) cells_.pop_back();
      return cells_.size() == columns_.size();
    }
    // A name has spaces in it, and a field with no value yet is blank. Then only the places tell.
    if (std::ranges::count(columns_, "dvnam", &Column::heading) > 0 && split_by_places(row)) return true;
    cells_ = split_words(row.values);
    return cells_.size() == columns_.size() || split_by_places(row);
  }

  bool split_by_places(const Row& row) {
    cells_.clear();
    for (size_t i = 0; i < columns_.size(); ++i) {
      const size_t start = columns_[i].offset;
      if (start >= row.whole.size() || row.whole[start - 1] != ' ') return false;
      cells_.push_back(
          trim(row.whole.substr(start, i + 1 < columns_.size() ? columns_[i + 1].offset - start : kNowhere)));
    }
    return true;
  }

  Result<bool> read_row(const Row& row) {
    std::optional<Timestamp> time;
    if (row.prefix.find_first_not_of(kSeparators) != kNowhere) {
      const size_t first = std::min(row.prefix.find_first_not_of(" \t\"["), row.prefix.size());
      const std::string_view stamp = row.prefix.substr(first);
      time = timestamps_.parse(stamp.substr(0, stamp.find_last_not_of(" \t,;\"]:|") + 1));
      if (!time && timestamps_.met_ambiguous_date()) return refuse_ambiguous_date(trim(stamp));
      // A time of day alone gives no date, but the row is still dcgmi's.
      if (!time && std::ranges::any_of(stamp, is_letter)) return false;
    }
    values_.clear();
    for (size_t i = 0; i < columns_.size(); ++i) {
      if (columns_[i].field == nullptr) continue;
      const auto value = parse_value(cells_[i], *columns_[i].field);
      if (!value) return false;
      values_.emplace_back(columns_[i].field, *value);
    }

    const bool is_instance = row.kind == "gpu-i";
    if (!listed_.emplace(is_instance, row.number).second) {
      end_round();
      listed_ = {{is_instance, row.number}};
      gpu_above_ = nullptr;
    }
    if (!builder.time) builder.time = time;
    const Entity& device =
        *builder.find_or_add(is_instance ? describe_instance(row.number) : describe_gpu(row.number)).entity;
    if (!is_instance) gpu_above_ = &device;
    has_instances_ = has_instances_ || is_instance;
    for (const auto& [field, value] : values_) {
      if (!is_instance || is_per_instance(*field)) set_field(device.id, *field, value);
    }
    return true;
  }

  // The id is by index alone, as dcgmi cuts UUIDs and addresses to fit their columns.
  Entity describe_gpu(int index) const {
    Entity gpu{.kind = EntityKind::Gpu, .index = index, .vendor = "nvidia"};
    for (size_t i = 0; i < columns_.size(); ++i) {
      if (cells_[i] == "N/A") continue;
      if (columns_[i].heading == "dvnam") gpu.name = kept_text(cells_[i]);
      if (columns_[i].heading == "drver") gpu.driver_version = kept_text(cells_[i]);
    }
    gpu.id = gpu_id(gpu);
    return gpu;
  }

  Entity describe_instance(int number) const {
    Entity instance{
        .kind = EntityKind::Instance, .id = sprint("mig{}", number), .vendor = "nvidia", .instance = number};
    if (gpu_above_ != nullptr) {
      instance.id = sprint("{}/mig{}", gpu_above_->id, number);
      instance.index = gpu_above_->index;
      instance.parent = gpu_above_->id;
    }
    return instance;
  }

  TimestampParser timestamps_;
  std::vector<Column> columns_;
  std::optional<char> delimiter_;  // if a script or a spreadsheet has made cells of the columns
  std::vector<std::string_view> cells_;
  std::vector<std::pair<const DcgmField*, DcgmParser::Value>> values_;
  std::set<std::pair<bool, int>> listed_;  // in this round: whether an instance, and its number
  const Entity* gpu_above_ = nullptr;      // in this round
  bool after_header_ = false;
  bool has_instances_ = false;
  bool has_others_ = false;
  bool cut_ = false;
};

}  // namespace

const LogFormat kDcgmiDmon{
    "dcgmi-dmon", "dcgmi dmon", marks,
    [](const LogOptions& options) -> std::unique_ptr<LogParser> { return std::make_unique<DmonParser>(options); }};

}  // namespace gpuwhy::ingest
