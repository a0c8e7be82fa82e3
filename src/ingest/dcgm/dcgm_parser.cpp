#include "ingest/dcgm/dcgm_parser.h"

#include <algorithm>

#include "ingest/round/logged_values.h"
#include "model/hardware/dead_counters.h"
#include "model/hardware/instance.h"
#include "model/hardware/throttle.h"

namespace gpuwhy::ingest {
namespace {

// Whether it is still wanted: there is no such reading yet, or only its absence, which is then removed.
bool make_room(Observation& device, Metric metric) {
  if (device.value(metric)) return false;
  std::erase_if(device.readings, [&](const Reading& reading) { return reading.metric == metric; });
  return true;
}

}  // namespace

void add_memory_total(Observation& device, Time time) {
  const auto used = device.value(Metric::MemoryUsed);
  const auto free = device.value(Metric::MemoryFree);
  const auto reserved = device.value(Metric::MemoryReserved);
  if (used && free && reserved && make_room(device, Metric::MemoryTotal))
    device.add(Metric::MemoryTotal, *used + *free + *reserved, time);
}

void DcgmParser::set_field(const std::string& device, const DcgmField& field, Value value, bool overrides) {
  if (value.absence == Absence::None) value.absence = dcgm_blank(value.number).value_or(Absence::None);
  // GPUs with no such sensor read 0.
  const bool is_thermometer = field.metric == Metric::MemoryTemperature || field.metric == Metric::Temperature;
  if (value.absence == Absence::None && is_thermometer && value.number == 0) value.absence = Absence::Unsupported;
  if (value.absence == Absence::None && !field.metric && value.number < 0) value.absence = Absence::Failed;
  const auto [entry, is_new] = fields_[device].emplace(field.id, value);
  if (!is_new && overrides) entry->second = value;
}

void DcgmParser::end_round() {
  if (builder.empty()) return;
  LogTick& tick = end_tick();
  for (Observation& device : tick.observations) {
    const auto fields = fields_.find(device.entity->id);
    if (fields == fields_.end()) continue;
    add_readings(device, fields->second);
    const auto xid = fields->second.find(kDcgmLastXid);
    if (xid != fields->second.end() && xid->second.absence == Absence::None)
      add_xid_event(*device.entity, static_cast<int64_t>(xid->second.number), tick);
  }
  fields_.clear();
}

void DcgmParser::add_readings(Observation& device, const Fields& fields) {
  for (const DcgmField& field : dcgm_fields()) {
    const auto found = fields.find(field.id);
    if (found == fields.end()) continue;
    const auto [number, absence] = found->second;
    if (field.id == kDcgmThrottleReasons) {
      absence == Absence::None ? add_throttle_reasons(device, static_cast<uint64_t>(number), {})
                               : add_absent_throttle_reasons(device, absence, {});
    }
    // On a split GPU this is the instances' load by their size, and one full instance would read as a GPU with gaps.
    if (field.id == kDcgmEngineActive && is_split(*device.entity)) continue;
    if (!field.metric || !make_room(device, *field.metric)) continue;
    if (absence != Absence::None) {
      device.add_absent(*field.metric, absence, {});
      continue;
    }
    add_logged(device, *field.metric, number * field.scale);
    used_engine_activity_ = used_engine_activity_ || field.id == kDcgmEngineActive;
  }
  add_memory_total(device, {});
  leave_out_dead_counters(device);
  const auto engine = fields.find(kDcgmEngineActive);
  const bool has_engine = engine != fields.end() && engine->second.absence == Absence::None;
  leave_out_multiplexed_counters(device,
                                 has_engine ? engine->second.number : device.value(Metric::Utilization).value_or(0));
  if (has_engine) leave_out_pipes_out_of_turn(device, engine->second.number);
  has_utilization_ = has_utilization_ || device.value(Metric::Utilization);
  has_activity_ = has_activity_ || device.value(Metric::SmActive) || device.value(Metric::TensorActive);
}

// The FP64 and FP16 pipes take turns with the SMs' other counters, and nothing in the same row shows whose turn it is.
void DcgmParser::leave_out_pipes_out_of_turn(Observation& device, double engine_activity) {
  constexpr double kBusy = 0.5;
  constexpr int kLongestTurn = 3;  // rounds
  if (engine_activity < kBusy) return;
  Turns& turns = turns_[device.entity->id];
  turns.are_taken = turns.are_taken || std::ranges::any_of(device.readings, [](const Reading& reading) {
                      return reading.metric == Metric::SmActive && reading.absence == Absence::Failed;
                    });
  for (Reading& reading : device.readings) {
    if (!reading.present() || (reading.metric != Metric::Fp64Active && reading.metric != Metric::Fp16Active)) continue;
    int& rounds_left = turns.rounds_left[reading.metric == Metric::Fp64Active ? 0 : 1];
    rounds_left = reading.value > 0 ? kLongestTurn + 1 : std::max(rounds_left - 1, 0);
    if (reading.value == 0 && rounds_left > 0 && turns.are_taken)
      reading = {reading.metric, Absence::Failed, reading.time};
  }
}

void DcgmParser::add_xid_event(const Entity& gpu, int64_t xid, LogTick& tick) {
  const XidTracker::Change change = xids_.update(gpu.id, xid);
  if (change == XidTracker::Change::New) tick.events.push_back({.kind = EventKind::Xid, .entity = gpu.id, .code = xid});
  if (change == XidTracker::Change::Earlier) {
    tick.events.push_back({.text = sprint("The last error on {} was Xid {}. DCGM does not say when, and it may be long "
                                          "before this log.",
                                          gpu_label(gpu), xid)});
  }
}

std::vector<std::string> DcgmParser::notes() const {
  if (used_engine_activity_)
    return {"Where DCGM gives no utilization, gpuwhy uses its graphics engine activity (GRACT) instead."};
  if (has_utilization_ || !has_activity_) return {};
  return {
      "A verdict needs utilization as well as the activity counters. Log with: dcgmi dmon -e "
      "203,204,252,155,164,150,100,112,1002,1003,1004,1005,1007,1008,1009,1010"};
}

}  // namespace gpuwhy::ingest
