#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "ingest/formats.h"
#include "ingest/job_log/log_text.h"
#include "ingest/round/logged_values.h"

// A Jetson's tegrastats. Each line is a round:
// 10-01-2025 20:05:55 RAM 2274/6834MB (lfb 27x4MB) CPU [9%@1189,off] EMC_FREQ 4%@1600 GR3D_FREQ 22%@510 GPU@38C
//   VDD_IN 5542mW/5542mW VDD_CPU_GPU_CV 1594mW/1594mW
namespace gpuwhy::ingest {
namespace {

bool marks(std::string_view line) {
  const auto rest = text_after(line, "RAM ");
  return rest && !rest->empty() && is_digit(rest->front()) && contains_any(*rest, {"MB (lfb ", "MB(lfb ", " GR3D"});
}

struct Engine {
  std::optional<double> load;
  std::optional<double> hertz;
};

// "22%", "22%@510", "22%@[305,305]" with a clock for each cluster, or on Thor "@[315,315,315]".
Engine engine_in(std::string_view text) {
  Engine engine;
  if (const auto percent = take_number(text); percent && text.starts_with('%')) engine.load = *percent / 100;
  for (std::string_view clock : split(text_after(text, "@").value_or(""), ',')) {
    if (clock.starts_with('[')) clock.remove_prefix(1);
    // It is 0 while the cluster is powered off.
    if (const auto mhz = take_number(clock); mhz && *mhz > 0) engine.hertz = std::max(engine.hertz, {*mhz * 1e6});
  }
  return engine;
}

// "1594mW/1620mW" or "153/191", now and on average; newer versions add the peak.
std::optional<double> watts_in(std::string_view text) {
  const auto milliwatts = take_number(text);
  if (!milliwatts || !(text.starts_with("mW") || text.starts_with('/'))) return std::nullopt;
  return *milliwatts / 1000;
}

// A sensor that is powered off reads -256.
std::optional<double> celsius_in(std::string_view text) {
  const auto celsius = take_number(text);
  return text.starts_with('C') && celsius > -200.0 ? celsius : std::nullopt;
}

struct Round {
  Engine gpu;
  Engine memory;
  std::optional<double> celsius;
  std::string_view rail;  // that feeds the GPU
  std::optional<double> watts;
  std::optional<double> ram_used;
  std::optional<double> ram_total;
};

void take_word(std::string_view word, std::string_view next, Round& round) {
  if (is_one_of(word, {"GR3D_FREQ", "GR3D"})) {
    round.gpu = engine_in(next);
  } else if (is_one_of(word, {"EMC_FREQ", "EMC"})) {
    round.memory = engine_in(next);
  } else if (word.starts_with("GPU@") || word.starts_with("gpu@")) {
    round.celsius = celsius_in(word.substr(4));
  } else if (word == "RAM" && next.ends_with("MB")) {
    round.ram_used = take_number(next);
    next = text_after(next, "/").value_or("");
    round.ram_total = take_number(next);
  } else if (contains(word, "GPU") && watts_in(next)) {
    round.rail = word;
    round.watts = watts_in(next);
  }
}

class TegrastatsParser final : public LogParser {
 public:
  // It writes the month first in every locale.
  explicit TegrastatsParser(const LogOptions& options)
      : timestamps_(options.date_order == DateOrder::Unknown ? DateOrder::MonthFirst : options.date_order) {}

  Result<bool> take(const Line& line) override {
    std::string storage;
    const std::string text =
        replaced(replaced(with_plain_spaces(plain_line(line.text, storage)), "% @", "%@"), ", ", ",");
    if (!marks(text)) return false;
    const size_t start = text.find("RAM ");
    std::vector<std::string_view> words = split_words(std::string_view(text).substr(start));
    if (!line.terminated && words.size() < words_above_) {
      cut_ = true;
      return true;
    }
    if (!line.terminated && contains(words.back(), "@") && is_digit(words.back().back())) words.pop_back();
    words_above_ = words.size();
    Round round;
    for (size_t i = 0; i < words.size(); ++i) take_word(words[i], i + 1 < words.size() ? words[i + 1] : "", round);
    builder.time = timestamps_.parse(trim(std::string_view(text).substr(0, start)));
    add_gpu(round);
    add_host(round);
    end_tick();
    return true;
  }

  Result<> finish() override { return {}; }

  std::vector<std::string> notes() const override {
    std::vector<std::string> notes;
    if (!has_load_) {
      notes.emplace_back(
          has_clock_ ? "The log has the GPU's clock but not its load, which tegrastats leaves out on Jetson Thor. "
                       "nvidia-smi has it there."
                     : "The log has no GR3D_FREQ, which is the GPU's load. Run tegrastats with sudo.");
    }
    if (has_load_ && !ran_as_root_)
      notes.emplace_back("The log does not have the memory controller's load. To get it, run tegrastats with sudo.");
    if (contains_any(rail_, {"CPU", "SOC"}))
      notes.push_back(sprint("The power reading is for the rail {}, which supplies more than the GPU.", rail_));
    notes.push_back(sprint("A Jetson's memory is shared with the CPU, so the GPU's own use is not known{}.",
                           peak_ram_ > 0 ? sprint(". The whole system used up to {} of {}", human_bytes(peak_ram_),
                                                  human_bytes(total_ram_))
                                         : ""));
    if (cut_) notes.emplace_back(kCutLineNote);
    return notes;
  }

 private:
  void add_gpu(const Round& round) {
    if (!round.rail.empty()) rail_ = kept_text(round.rail);
    has_load_ = has_load_ || round.gpu.load;
    has_clock_ = has_clock_ || round.gpu.hertz;
    ran_as_root_ = ran_as_root_ || round.memory.hertz;
    Entity entity{.kind = EntityKind::Gpu,
                  .name = "NVIDIA Tegra",
                  .index = 0,
                  .vendor = "nvidia",
                  .details = {{"integrated", "yes"}}};
    if (!rail_.empty()) entity.details.emplace_back("power_rail", rail_);
    entity.id = gpu_id(entity);
    Observation& gpu = builder.add(std::move(entity));
    add_logged(gpu, Metric::Utilization, round.gpu.load);
    add_logged(gpu, Metric::SmClock, round.gpu.hertz);
    add_logged(gpu, Metric::Temperature, round.celsius);
    add_logged(gpu, Metric::Power, round.watts);
    // Without root it cannot read the memory controller, and prints "0%" with no clock.
    add_logged(gpu, Metric::MemoryBusy, round.memory.hertz ? round.memory.load : std::nullopt);
    add_logged(gpu, Metric::MemoryClock, round.memory.hertz);
  }

  void add_host(const Round& round) {
    if (!round.ram_used || !round.ram_total || *round.ram_used > *round.ram_total) return;
    peak_ram_ = std::max(peak_ram_, *round.ram_used * kMiB);
    total_ram_ = *round.ram_total * kMiB;
    Observation& host = builder.add({.kind = EntityKind::Host, .id = "host"});
    add_logged(host, Metric::HostMemoryTotal, total_ram_);
    add_logged(host, Metric::HostMemoryAvailable, total_ram_ - *round.ram_used * kMiB);
  }

  TimestampParser timestamps_;
  size_t words_above_ = 0;
  bool cut_ = false;
  bool has_load_ = false;
  bool has_clock_ = false;
  bool ran_as_root_ = false;
  std::string rail_;
  double peak_ram_ = 0;
  double total_ram_ = 0;
};

std::unique_ptr<LogParser> make_parser(const LogOptions& options) {
  return std::make_unique<TegrastatsParser>(options);
}

}  // namespace

const LogFormat kTegrastats{"tegrastats", "tegrastats", marks, make_parser};

}  // namespace gpuwhy::ingest
