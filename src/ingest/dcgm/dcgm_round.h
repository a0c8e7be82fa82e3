#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "ingest/round/device_round.h"
#include "model/faults/xid_tracker.h"
#include "model/fields/dcgm_fields.h"

namespace gpuwhy::ingest {

// dcgm-exporter gives the three parts by default, and not the whole.
void add_memory_total(Observation& device, Time time);

// Turns one round of DCGM's fields, from whichever tool, into a tick.
class DcgmRound {
 public:
  // In DCGM's unit, or why there is none.
  struct Value {
    double number = 0;
    Absence absence = Absence::None;
  };

  DeviceRound devices;
  std::optional<Timestamp> time;

  // `device` is the id of one of the devices. The first value of a field stays, unless a later one `overrides` it.
  void set(const std::string& device, const DcgmField& field, Value value, bool overrides = false);

  // Adds the tick, if there is any device.
  void close(std::deque<LogTick>& ticks);

  std::vector<std::string> notes() const;

 private:
  using Fields = std::map<int, Value>;

  void add_readings(Observation& device, const Fields& fields);
  void add_xid_event(const Entity& gpu, int64_t xid, LogTick& tick);

  std::map<std::string, Fields> fields_;
  XidTracker xids_;
  bool used_engine_activity_ = false;
  bool has_utilization_ = false;
  bool has_activity_ = false;
};

}  // namespace gpuwhy::ingest
