// The table that nvidia-smi prints with no arguments, once or in a loop.
#include <algorithm>

#include "base/text.h"
#include "ingest/formats.h"
#include "ingest/nvidia_smi/smi_listing.h"
#include "ingest/nvidia_smi/smi_values.h"
#include "ingest/round/logged_values.h"

namespace gpuwhy::ingest {
namespace {

using Words = std::vector<std::string_view>;

bool is_banner(std::string_view line) {
  line = trim(line);
  return line.starts_with('|') && trim(line.substr(1)).starts_with("NVIDIA-SMI ");
}

bool is_rule(std::string_view line) { return line.size() > 8 && line.find_first_not_of("+-=|") == std::string::npos; }

std::vector<Words> cells_of(std::string_view row) {
  std::vector<Words> cells;
  for (const std::string_view cell : split(row.substr(1, row.size() - 2), '|')) cells.push_back(split_words(cell));
  return cells;
}

bool is_a_gpus_first_row(const std::vector<Words>& cells) {
  return cells.size() == 3 && cells[0].size() >= 3 && parse_id(cells[0][0]) && !cells[1].empty() &&
         (contains(cells[1][0], ":") ||
          is_one_of(cells[1][0], {"N/A", "ERR!"}));  // gpuwhy's own table may have no address
}

// Of a table whose top has been cut off.
bool marks_a_gpu(std::string_view line) {
  line = trim(line);
  if (line.size() < 2 || !line.starts_with('|') || !line.ends_with('|') || !contains(line, ".0 ")) return false;
  const auto cells = cells_of(line);
  return is_a_gpus_first_row(cells) && cells[1].size() == 2 && std::ranges::count(cells[1][0], ':') == 2;
}

// From the start of one word to the end of another.
std::string_view spanning(std::string_view first, std::string_view last) { return {first.begin(), last.end()}; }

// "432W / 700W", after whatever else is in the cell.
void add_pair(Observation& values, const Words& words, Metric left, Metric right) {
  const auto slash = std::ranges::find(words, "/");
  const bool found = slash != words.end() && slash != words.begin() && slash + 1 != words.end();
  add_smi_value(values, left, found ? slash[-1] : "");
  add_smi_value(values, right, found ? slash[1] : "");
}

// Of a line that is cut at the right. The last word may be a part of a longer one.
Words whole_words(std::string_view text) {
  Words words = split_words(text);
  if (!words.empty() && !is_space(text.back()) && !text.ends_with('%')) words.pop_back();
  return words;
}

// A GPU's row whose last cell is cut short or gone. Empty if more than that is missing.
std::vector<Words> cells_of_cut_row(std::string_view row) {
  const auto parts = split(row.substr(row.find('|') + 1), '|');
  if (parts.size() < 3) return {};
  return {split_words(parts[0]), split_words(parts[1]),
          parts.size() > 3 ? split_words(parts[2]) : whole_words(parts[2])};
}

std::string version_after(const Words& banner, Words::const_iterator label) {
  return banner.end() - label > 1 && label[1] != "|" ? smi_text(replaced(std::string(label[1]), "|", "")) : "";
}

// The words after the utilization, as --query-gpu spells them.
std::string compute_mode_in(const Words& cell) {
  if (cell.size() == 3 && cell[1] == "E." && is_one_of(cell[2], {"Process", "Thread"}))
    return "Exclusive_" + std::string(cell[2]);
  return std::string(cell.size() == 2 && is_one_of(cell[1], {"Default", "Prohibited"}) ? cell[1] : "");
}

void add_on_or_off(Entity& gpu, std::string_view detail, std::string_view word) {
  if (is_one_of(word, {"On", "Off"})) gpu.details.emplace_back(detail, word == "On" ? "Enabled" : "Disabled");
}

class TableParser final : public SmiListingParser {
 public:
  std::vector<std::string> notes() const override {
    std::vector<std::string> notes = SmiListingParser::notes();
    if (has_cut_rows_)
      notes.emplace_back("The table is cut off or wrapped at the right. Only the part before the cut was read.");
    return notes;
  }

 private:
  enum class Section : uint8_t { None, Gpus, Instances, ProcessHeading, Processes, Rest };

  Result<bool> take_line(const Line& line) override {
    const std::string_view text = trim(line.text);
    if (is_banner(text)) {
      if (contains(text, "MiB /"))
        set_flaw("it has nvidia-smi's table on one line. Copy it again with its line breaks");
      begin_table(text);
      return true;
    }
    if (starts_a_cropped_table(text)) begin_table("");
    if (is_rule(text)) {
      if (section_ == Section::ProcessHeading && contains(text, "=")) section_ = Section::Processes;
      if (section_ == Section::Processes && text.starts_with('+')) end_table(true);
      return true;
    }
    if (!text.starts_with('|')) return take_date(text);
    if (is_narrowed_ && section_ != Section::None && line.terminated && text.size() > 1) {
      if (section_ == Section::Gpus && !contains_any(text, {"rocesses:", "MIG devices:"}))
        return take_cut_row(line.text);
      // The process's name or memory is cut, and so the list is not whole.
      if (!text.ends_with('|')) {
        section_ = Section::Rest;
        return true;
      }
    }
    if (section_ == Section::Rest) return true;
    if (section_ == Section::None || text.size() < 2 || !text.ends_with('|')) return false;

    const std::string_view inside = trim(text.substr(1, text.size() - 2));
    if (inside.starts_with("MIG devices:")) {
      section_ = Section::Instances;
    } else if (inside.starts_with("Processes:") || inside.starts_with("Compute processes:")) {
      section_ = Section::ProcessHeading;
    } else if (section_ == Section::Processes) {
      return take_process(split_words(inside));
    } else if (section_ != Section::ProcessHeading) {
      const std::vector<Words> cells = cells_of(text);
      return section_ == Section::Gpus ? take_gpu(cells) : take_instance(cells);
    }
    return true;
  }

  void end_of_input() override {
    end_table(false);
    if (std::exchange(is_held_, false)) emit();
  }

  Result<bool> take_cut_row(std::string_view row) {
    const std::vector<Words> cells = cells_of_cut_row(row);
    if (std::ranges::count(row, '|') < 4) has_cut_rows_ = true;
    if (cells.empty())
      set_flaw("nvidia-smi's table is cut off or wrapped at the right, before the end of its memory column");
    return take_gpu(cells);
  }

  bool starts_a_cropped_table(std::string_view text) {
    if (!marks_a_gpu(text)) return false;
    return section_ != Section::Gpus || find_gpu(cells_of(text)[0][0]) != nullptr;
  }

  // "Tue Jul 14 09:00:43 2026", above the table.
  bool take_date(std::string_view text) {
    const bool fits = text.size() <= 24 && text.size() > 20 && is_letter(text[0]) && text[3] == ' ';
    const auto date = fits ? timestamps_.parse(text) : std::nullopt;
    if (date) date_ = date;
    return date.has_value();
  }

  // `banner` is empty if it has been cut off.
  void begin_table(std::string_view banner) {
    end_table(false);
    // The top of a looped log may have been cut anywhere, so its first table can lack some GPUs.
    if (std::exchange(is_held_, false)) banner.empty() ? static_cast<void>(emit()) : leave_out();
    has_banner_ = !banner.empty();
    section_ = Section::Gpus;
    time_ = std::exchange(date_, std::nullopt);
    lists_processes_ = false;
    // The first is the driver's: "Driver Version:", or "KMD Version:" from 610 on.
    is_narrowed_ = has_banner_ && !banner.ends_with('|');
    const Words words = is_narrowed_ ? whole_words(banner) : split_words(banner);
    driver_ = version_after(words, std::ranges::find(words, "Version:"));
    cuda_ = version_after(words, std::find(std::ranges::find(words, "CUDA"), words.end(), "Version:"));
  }

  // People often keep only the top of the table, which is whole as far as it goes.
  void end_table(bool closed) {
    if (std::exchange(section_, Section::None) == Section::None) return;
    std::erase_if(gpus_, [](const SmiGpu& gpu) { return !has_values(gpu); });
    if (closed ? gpus_.empty() : is_short()) {
      leave_out();
      return;
    }
    for (SmiGpu& gpu : gpus_) {
      gpu.lists_processes = gpu.lists_processes && closed && lists_processes_;
      if (!closed) gpu.processes.clear();
    }
    is_held_ = !has_banner_ && !has_emitted();
    if (!is_held_) emit();
  }

  static bool has_values(const SmiGpu& gpu) {
    return std::ranges::find(gpu.values.readings, Metric::Utilization, &Reading::metric) != gpu.values.readings.end();
  }

  SmiGpu* find_gpu(std::string_view index) {
    const auto number = parse_id(index);
    const auto found = std::ranges::find_if(gpus_, [&](const SmiGpu& gpu) { return gpu.entity.index == number; });
    return found == gpus_.end() ? nullptr : &*found;
  }

  // A GPU has two rows of three cells, and from driver 450 a third for MIG.
  Result<bool> take_gpu(const std::vector<Words>& cells) {
    if (cells.size() != 3) return false;
    const Words& left = cells[0];
    const Words& middle = cells[1];
    const Words& right = cells[2];
    if (is_a_gpus_first_row(cells)) {
      SmiGpu& gpu = gpus_.emplace_back();
      gpu.entity.index = parse_id(left[0]);
      gpu.entity.name = smi_text(spanning(left[1], left[left.size() - 2]));
      gpu.entity.pci_address = normal_pci_address(smi_text(middle[0]));
      gpu.entity.driver_version = driver_;
      gpu.lists_processes = true;
      if (middle[0] == "ERR!") gpu.values.health = Health::Lost;  // the driver has no handle for it
      add_on_or_off(gpu.entity, "persistence_mode", left.back());
      add_on_or_off(gpu.entity, "display_active", middle.back());
      if (!cuda_.empty()) gpu.entity.details.emplace_back("cuda_version", cuda_);
      // A star says that the mode will change at the next reset.
      const std::string_view ecc = right.empty() ? "" : right[0].substr(0, right[0].find('*'));
      add_smi_value(gpu.values, Metric::EccUncorrected, is_one_of(ecc, {"On", "Off"}) ? "" : ecc);
      return count_entry().map([] { return true; });
    }
    if (gpus_.empty()) return true;  // the heading
    SmiGpu& gpu = gpus_.back();
    if (is_narrowed_ && left.empty() && right.empty()) return true;
    if (left.empty() && middle.empty() && right.size() == 1) {
      const std::string_view mode = right[0].substr(0, right[0].find('*'));
      if (is_one_of(mode, {"Enabled", "Disabled"}) && gpu.entity.detail("mig.mode.current").empty())
        gpu.entity.details.emplace_back("mig.mode.current", mode);
      return true;
    }
    if (left.size() < 3 || (right.empty() && !is_narrowed_) || has_values(gpu)) return false;
    add_smi_value(gpu.values, Metric::Fan, left[0]);
    add_smi_value(gpu.values, Metric::Temperature, left[1]);
    add_smi_value(gpu.values, Metric::PerformanceState, left[2]);
    add_pair(gpu.values, left, Metric::Power, Metric::PowerLimit);
    add_pair(gpu.values, middle, Metric::MemoryUsed, Metric::MemoryTotal);
    add_smi_value(gpu.values, Metric::Utilization, right.empty() ? "N/A" : right[0]);
    if (std::string mode = compute_mode_in(right); !mode.empty())
      gpu.entity.details.emplace_back("compute_mode", std::move(mode));
    return true;
  }

  // "0 2 0 0 | 11091MiB / 40448MiB | ...". The row under it has BAR1.
  Result<bool> take_instance(const std::vector<Words>& cells) {
    if (cells.size() < 2 || cells[0].size() != 4) return true;
    SmiGpu* gpu = find_gpu(cells[0][0]);
    const auto number = parse_id(cells[0][3]);
    if (gpu == nullptr || !number) return true;
    gpu->instances.push_back({*number, {parse_id(cells[0][1]), parse_id(cells[0][2])}});
    add_pair(gpu->instances.back().values, cells[1], Metric::MemoryUsed, Metric::MemoryTotal);
    return count_entry().map([] { return true; });
  }

  // GPU [GI CI] PID [type] name memory. In a container the list may have no rows at all, which says nothing.
  Result<bool> take_process(const Words& words) {
    if (words.size() < 3) return words.empty();
    if (words[0] == "No" && words[1] == "running") return lists_processes_ = true;
    SmiGpu* gpu = find_gpu(words[0]);
    if (gpu == nullptr) return false;
    if (words[1] == "Not" && words[2] == "Supported") {
      gpu->lists_processes = false;
      return true;
    }
    const bool has_part = words.size() > 4 && (words[2] == "N/A" || parse_id(words[2]));
    size_t at = has_part ? 3 : 1;
    const auto pid = parse_id(words[at++]);
    if (!pid) return false;
    SmiProcess process{.pid = *pid};
    if (has_part) process.part = {parse_id(words[1]), parse_id(words[2])};
    const size_t last = words.size() - 1;
    if (at < last && words[at].find_first_not_of("CGMO+") == std::string::npos) process.type = smi_text(words[at++]);
    if (at < last) process.program = smi_program(spanning(words[at], words[last - 1]));
    add_smi_value(process.values, Metric::ClientMemory, words[last]);
    gpu->processes.push_back(std::move(process));
    lists_processes_ = true;
    return count_entry().map([] { return true; });
  }

  Section section_ = Section::None;
  TimestampParser timestamps_;
  std::optional<Timestamp> date_;  // of the next table
  std::string driver_;
  std::string cuda_;
  bool is_narrowed_ = false;  // its lines are cut off or wrapped at the right, as the banner shows
  bool has_cut_rows_ = false;
  bool lists_processes_ = false;
  bool has_banner_ = false;
  bool is_held_ = false;  // the first table has no banner, and what follows decides whether it counts
};

}  // namespace

const LogFormat kSmiTable{
    "nvidia-smi-table",
    "nvidia-smi",
    is_banner,
    [](const LogOptions&) -> std::unique_ptr<LogParser> { return std::make_unique<TableParser>(); },
    nullptr,
    marks_a_gpu};

}  // namespace gpuwhy::ingest
