// `nvidia-smi --query-compute-apps=... --format=csv`: a row for each compute process on each GPU.
#include <algorithm>
#include <array>

#include "base/text.h"
#include "ingest/formats.h"
#include "ingest/nvidia_smi/smi_listing.h"
#include "ingest/nvidia_smi/smi_values.h"
#include "ingest/round/logged_values.h"
#include "ingest/text/csv_cells.h"

namespace gpuwhy::ingest {
namespace {

enum Field : uint8_t { kStamp, kGpuName, kBusId, kSerial, kUuid, kPid, kProgram, kMemory, kOther, kFields };

constexpr auto kNames = std::to_array<std::pair<std::string_view, Field>>({
    {"timestamp", kStamp},
    {"gpu_name", kGpuName},
    {"gpu_bus_id", kBusId},
    {"gpu_serial", kSerial},
    {"gpu_uuid", kUuid},
    {"pid", kPid},
    {"process_name", kProgram},
    {"name", kProgram},
    {"used_gpu_memory", kMemory},
    {"used_memory", kMemory},
});

constexpr size_t kLongestHeader = 300;
constexpr Duration kLongestRound = 500ms;  // each row has a time of its own

// Empty if the line is not a header.
std::vector<Field> header_fields(std::string_view line) {
  if (line.size() > kLongestHeader || !contains_any(line, {"pid", "PID", "Pid"})) return {};
  std::vector<std::string_view> cells;
  split_cells(line, guess_delimiter(line), cells);
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  std::vector<Field> fields;
  for (const std::string_view cell : cells) {
    const std::string name = lowercase(trim(cell.substr(0, cell.find('['))));
    const auto* known = std::ranges::find_if(kNames, [&](const auto& entry) { return entry.first == name; });
    fields.push_back(known == kNames.end() ? kOther : known->second);
  }
  const bool is_surely_ours = std::ranges::count(fields, kOther) > 0
                                  ? std::ranges::count(fields, kMemory) > 0
                                  : contains_any(lowercase(line), {"gpu_", "used_memory", "process_name"});
  return is_surely_ours && std::ranges::count(fields, kPid) == 1 ? fields : std::vector<Field>();
}

class AppsParser final : public SmiListingParser {
 public:
  explicit AppsParser(const LogOptions& options) : timestamps_(options.date_order) {}

  std::vector<std::string> notes() const override {
    std::vector<std::string> notes = SmiListingParser::notes();
    if (assumed_one_gpu_) {
      notes.emplace_back(
          "The log does not say which GPU each process is on, so they are shown on one. Add gpu_uuid to the query.");
    }
    return notes;
  }

 private:
  using Row = std::array<std::string_view, kFields>;

  Result<bool> take_line(const Line& line) override {
    if (auto fields = header_fields(line.text); !fields.empty()) {
      // In a shell's loop every round has a header, and one with no process has nothing else.
      if (!fields_.empty()) end_round();
      fields_ = std::move(fields);
      delimiter_ = guess_delimiter(line.text);
      return true;
    }
    if (fields_.empty()) return false;
    split_cells(line.text, delimiter_, cells_);
    while (cells_.size() > fields_.size() && cells_.back().empty()) cells_.pop_back();
    // nvidia-smi does not quote a name that has commas.
    const auto program = std::ranges::find(fields_, kProgram) - fields_.begin();
    if (cells_.size() > fields_.size() && program < std::ssize(fields_))
      cells_.erase(cells_.begin() + program + 1, cells_.end() - (std::ssize(fields_) - program - 1));
    if (cells_.size() != fields_.size()) return false;
    Row row;
    for (size_t i = 0; i < fields_.size(); ++i) row[fields_[i]] = cells_[i];
    const auto pid = parse_id(row[kPid]);
    if (!pid || !is_smi_value(row[kMemory])) return false;
    is_cut_ = !line.terminated && fields_.back() != kProgram && cells_.back().size() < last_cell_size_ &&
              !contains_any(cells_.back(), {"MiB", "]"});
    last_cell_size_ = cells_.back().size();
    return is_cut_ ? true : take_row(row, *pid);
  }

  Result<bool> take_row(const Row& row, int pid) {
    const auto time = timestamps_.parse(row[kStamp]);
    if (!time && timestamps_.met_ambiguous_date()) return refuse_ambiguous_date(row[kStamp]);
    if (!time && !row[kStamp].empty()) return false;

    const Entity entity = gpu_of(row);
    const auto is_it = [&](const SmiGpu& gpu) { return gpu.entity.id == entity.id; };
    auto gpu = std::ranges::find_if(gpus_, is_it);
    const bool is_repeat = gpu != gpus_.end() && std::ranges::count(gpu->processes, pid, &SmiProcess::pid) > 0;
    if (is_repeat || (time && row_time_ && std::chrono::abs(time->time - *row_time_) > kLongestRound)) {
      end_round();
      gpu = gpus_.end();
    }
    if (gpus_.empty()) time_ = time;
    if (time) row_time_ = time->time;
    if (gpu == gpus_.end()) gpu = gpus_.insert(gpus_.end(), {.entity = entity, .lists_processes = true});
    known_.try_emplace(entity.id, entity);
    if (known_.size() > kMostGpus) return fail("more than {} GPUs are named", kMostGpus);
    gpu->processes.push_back({.pid = pid, .program = smi_program(row[kProgram])});
    if (!row[kMemory].empty()) add_smi_value(gpu->processes.back().values, Metric::ClientMemory, row[kMemory]);
    return count_entry().map([] { return true; });
  }

  Entity gpu_of(const Row& row) {
    Entity gpu{.kind = EntityKind::Gpu,
               .name = smi_text(row[kGpuName]),
               .uuid = smi_text(row[kUuid]),
               .pci_address = normal_pci_address(smi_text(row[kBusId])),
               .vendor = "nvidia"};
    const std::string serial = smi_text(row[kSerial]);
    if (!serial.empty()) gpu.details = {{"serial", serial}};
    const bool is_named = !gpu.uuid.empty() || !gpu.pci_address.empty();
    assumed_one_gpu_ = assumed_one_gpu_ || (!is_named && serial.empty());
    gpu.id = is_named || serial.empty() ? gpu_id(gpu) : serial;
    return gpu;
  }

  // A GPU whose processes have ended has no row, and is not lost for that.
  void end_round() {
    auto unlisted = known_;
    for (const SmiGpu& gpu : gpus_) unlisted.erase(gpu.entity.id);
    for (auto& [id, entity] : unlisted) gpus_.push_back({.entity = std::move(entity), .lists_processes = true});
    row_time_.reset();
    // Where the rows have the times, a round with no row cannot be placed.
    if (time_ || std::ranges::count(fields_, kStamp) == 0) emit();
    gpus_.clear();
  }

  void end_of_input() override {
    if (!known_.empty() && (!is_cut_ || !has_emitted())) end_round();
    if (is_cut_) leave_out();
  }

  TimestampParser timestamps_;
  std::vector<Field> fields_;
  char delimiter_ = ',';
  std::vector<std::string_view> cells_;
  std::map<std::string, Entity> known_;
  std::optional<Time> row_time_;  // of the round's last
  size_t last_cell_size_ = 0;
  bool is_cut_ = false;
  bool assumed_one_gpu_ = false;
};

}  // namespace

const LogFormat kSmiApps{
    "nvidia-smi-apps", "nvidia-smi --query-compute-apps",
    [](std::string_view line) { return !header_fields(line).empty(); },
    [](const LogOptions& options) -> std::unique_ptr<LogParser> { return std::make_unique<AppsParser>(options); }};

}  // namespace gpuwhy::ingest
