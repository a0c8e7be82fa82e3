#include "ingest/rocm_smi/rocm_cards.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/safe_text.h"
#include "base/text.h"
#include "ingest/round/logged_values.h"
#include "ingest/text/csv_cells.h"
#include "model/faults/complaint.h"
#include "model/gpu_models.h"
#include "model/hardware/product_ids.h"

namespace gpuwhy::ingest {
namespace {

struct Field {
  std::string_view name;
  Metric metric;
  double scale = 1;
  bool zero_is_missing = false;  // rocm-smi prints 0 for a fan, sensor or limit that the GPU does not have
};

constexpr auto kFields = std::to_array<Field>({
    {"gpu use (%)", Metric::Utilization, 0.01},
    {"gpu memory use (%)", Metric::MemoryBusy, 0.01},  // not fullness: ROCm 6.1 gave it the next name
    {"gpu memory read/write activity (%)", Metric::MemoryBusy, 0.01},
    {"vram total used memory (b)", Metric::MemoryUsed},
    {"vram total memory (b)", Metric::MemoryTotal, 1, true},
    {"gtt total used memory (b)", Metric::SystemMemoryUsed},
    {"gtt total memory (b)", Metric::SystemMemoryTotal, 1, true},
    {"average graphics package power (w)", Metric::Power, 1, true},
    {"current socket graphics package power (w)", Metric::Power, 1, true},
    {"max graphics package power (w)", Metric::PowerLimit, 1, true},
    {"accumulated energy (uj)", Metric::Energy, 1e-6, true},
    {"temperature (sensor edge) (c)", Metric::Temperature},
    {"temperature (sensor junction) (c)", Metric::HotspotTemperature, 1, true},
    {"temperature (sensor memory) (c)", Metric::MemoryTemperature, 1, true},
    {"temperature (sensor mem) (c)", Metric::MemoryTemperature, 1, true},
    {"sclk clock speed", Metric::SmClock, 1e6},
    {"sclk clock level", Metric::SmClock, 1e6},
    {"mclk clock speed", Metric::MemoryClock, 1e6},
    {"mclk clock level", Metric::MemoryClock, 1e6},
    {"fan speed (%)", Metric::Fan, 0.01},
    {"fan level", Metric::Fan, 0.01},
    {"fan rpm", Metric::FanRpm},
    {"pcie replay count", Metric::PcieReplays},
    {"table gpu%", Metric::Utilization, 0.01},
    {"table temp", Metric::Temperature},
    {"table junction", Metric::HotspotTemperature, 1, true},
    {"table avgpwr", Metric::Power, 1, true},
    {"table power", Metric::Power, 1, true},
    {"table pwrcap", Metric::PowerLimit, 1, true},
    {"table sclk", Metric::SmClock, 1e6},
    {"table mclk", Metric::MemoryClock, 1e6},
    {"table fan", Metric::Fan, 0.01, true},
});

std::string_view without_colon(std::string_view name) {
  return name.substr(0, name.size() - (name.ends_with(':') ? 1 : 0));
}

const Field* field_named(std::string_view name) {
  const auto* found = std::ranges::find(kFields, without_colon(name), &Field::name);
  return found == kFields.end() ? nullptr : found;
}

bool is_memory_share(std::string_view name) { return is_one_of(name, {"gpu memory allocated (vram%)", "table vram%"}); }

// "45.0", "173.0W", "(96Mhz)", or a level and then its value: "3: (1269Mhz)".
std::optional<double> value_of(const Field& field, std::string_view text) {
  if (const size_t bracket = text.rfind('('); bracket != std::string_view::npos) text.remove_prefix(bracket + 1);
  const auto quantity = parse_quantity(text, field.name.ends_with("(b)") || field.metric == Metric::FanRpm);
  if (!quantity || (field.zero_is_missing && quantity->number == 0)) return std::nullopt;
  if (field.name.ends_with("level") && quantity->unit.empty()) return std::nullopt;
  return quantity->number * field.scale;
}

// pci.ids has the chip and then the product: "Arcturus GL-XL [Instinct MI100]".
std::string product_in(std::string_view name) {
  const size_t bracket = name.rfind('[');
  if (bracket != std::string_view::npos && name.ends_with(']'))
    name = name.substr(bracket + 1, name.size() - bracket - 2);
  return sprint("{}{}", name.starts_with("AMD") ? "" : "AMD ", name);
}

// The processors from Raven to Strix Halo, by PCI ID or by instruction set.
bool is_an_apu(std::string_view id) {
  return id.starts_with("gfx115") ||
         is_one_of(id,
                   {"gfx902", "gfx909", "gfx90c", "gfx1033", "gfx1035", "gfx1036", "gfx1037", "gfx1103", "1114", "13c0",
                    "1435",   "1506",   "150e",   "1586",    "15bf",    "15c8",    "15d8",    "15dd",    "15e7", "1636",
                    "1638",   "163f",   "164c",   "164d",    "164e",    "1681",    "1900",    "1901"});
}

}  // namespace

std::optional<int> rocm_card_number(std::string_view name) {
  return lowercase(name.substr(0, 4)) == "card" ? parse_id(name.substr(4)) : std::nullopt;
}

bool is_rocm_field(std::string_view name) { return field_named(name) != nullptr || is_memory_share(name); }

bool RocmCards::has(int card, std::string_view name) const { return seen_.contains({card, without_colon(name)}); }

Result<> RocmCards::set(int card, std::string_view name, std::string_view value) {
  Card& known = cards_[card];
  if (cards_.size() > kMostGpus) return fail("there are more than {} GPUs", kMostGpus);
  value = trim(value);
  if (const Field* field = field_named(name)) {
    seen_.emplace(card, field->name);
    auto& kept = known.values[field->metric];
    if (!kept) kept = value_of(*field, value);
  } else if (is_memory_share(name)) {
    if (const auto share = parse_quantity(value, false); share && share->number <= 100)
      known.memory_percent = share->number;
  } else if (!value.empty() && lowercase(value) != "n/a") {
    describe(known, name, value);
  }
  return {};
}

void RocmCards::describe(Card& card, std::string_view name, std::string_view value) {
  if (!is_one_of(name, {"device name", "card series", "pci bus", "unique id", "device id", "gpu id", "gfx version"}))
    return;
  const std::string text = shortened(value, 200);
  const std::string digits = replaced(lowercase(text), "0x", "");
  const bool is_hex = digits.find_first_not_of("0123456789abcdef") == std::string::npos;
  Entity& gpu = card.entity;
  if (is_one_of(name, {"device name", "card series"})) {
    if (!is_hex) gpu.name = product_in(text);
  } else if (name == "pci bus") {
    gpu.pci_address = normal_pci_address(text);
  } else if (name == "unique id") {
    if (is_hex && digits.find_first_not_of('0') != std::string::npos) gpu.uuid = sprint("GPU-{:0>16}", digits);
  } else {
    if (is_hex) card.device_id = digits;
    if (is_an_apu(digits)) gpu.details = {{"integrated", "yes"}};
  }
}

// "ERROR: 15 GPU[0]: power: Data (usually from reading a file) was not of the type that was expected"
bool RocmCards::take_error(std::string_view line) {
  if (line.starts_with("WARNING:") && contains(line, "low-power state")) return may_be_asleep_ = true;
  const size_t at = line.starts_with("ERROR:") ? line.find("GPU[") : std::string_view::npos;
  if (at == std::string_view::npos) return false;
  const auto card = parse_id(line.substr(at + 4, line.find(']', at) - at - 4));
  if (card && errors_.size() < kMostGpus && !contains_any(lowercase(line), {"support", "permission"}))
    errors_.try_emplace(*card, shortened(line, 200));
  return true;
}

void RocmCards::set_driver(std::string_view version) { driver_ = shortened(trim(version), 200); }

void RocmCards::set_time(const Timestamp& time) {
  if (!parser_.builder.time) parser_.builder.time = time;
}

void RocmCards::observe(int index, Card& card) {
  Entity gpu = card.entity;
  gpu.kind = EntityKind::Gpu;
  gpu.index = index;
  gpu.vendor = "amd";
  gpu.driver_version = driver_;
  if (gpu.name.empty()) gpu.name = product_with_id("1002:" + card.device_id);
  if (gpu.name.empty() && !card.device_id.empty()) gpu.name = sprint("AMD GPU 1002:{}", card.device_id);
  parser_.builder.identify(gpu);
  // Without an error, the same blanks are those of a GPU that sleeps, or of an Instinct's partition.
  const auto is_blank = [&](Metric metric) { return !card.values.contains(metric) || !card.values.at(metric); };
  const auto error = errors_.extract(index);
  if (error && !may_be_asleep_ && card.values.contains(Metric::SmClock) &&
      std::ranges::all_of(std::array{Metric::Temperature, Metric::HotspotTemperature, Metric::Power, Metric::SmClock},
                          is_blank)) {
    gpu.details.emplace_back(kErrorAnswer, error.mapped());
    card.values[Metric::Utilization].reset();  // its 0 is no reading
  }

  Observation& observation = parser_.builder.add(std::move(gpu));
  auto values = std::exchange(card.values, {});
  const auto value = [&](Metric metric) { return values.contains(metric) ? values[metric] : std::nullopt; };
  const auto left_of = [&](Metric used, Metric total) {
    const auto taken = value(used);
    const auto size = value(total);
    return taken && size ? std::optional(std::max(*size - *taken, 0.0)) : std::nullopt;
  };
  // From the MI300 on there is no sensor at the edge.
  if (!value(Metric::Temperature) && value(Metric::HotspotTemperature))
    values[Metric::Temperature] = value(Metric::HotspotTemperature);
  if (const auto free = left_of(Metric::MemoryUsed, Metric::MemoryTotal)) {
    // When an APU's own slice of the host's memory is full, it goes on in the rest.
    const auto on_host =
        is_integrated(*observation.entity) ? left_of(Metric::SystemMemoryUsed, Metric::SystemMemoryTotal) : 0.0;
    values[Metric::MemoryFree] = *free + on_host.value_or(0);
  }
  if (const auto share = std::exchange(card.memory_percent, {}); share && *share >= 1 && !value(Metric::MemoryUsed))
    fullest_ = std::max(fullest_, std::optional(std::pair(*share, index)));
  for (const auto& [metric, reading] : values) add_logged(observation, metric, reading);
}

void RocmCards::end_round() {
  if (seen_.empty()) return;
  for (auto& [index, card] : cards_) {
    if (!card.values.empty()) observe(index, card);
  }
  parser_.end_tick();
  last_size_ = std::max(last_size_, seen_.size());
  seen_.clear();
}

void RocmCards::end_round_if_full() {
  if (last_size_ > 0 && seen_.size() >= last_size_) end_round();
}

std::vector<std::string> RocmCards::notes() const {
  if (!fullest_) return {};
  return {sprint(
      "The log gives memory only as a share, up to {:.0f}% on GPU {}, which the verdict does not use. For bytes, run "
      "rocm-smi with --showmeminfo vram.",
      fullest_->first, fullest_->second)};
}

}  // namespace gpuwhy::ingest
