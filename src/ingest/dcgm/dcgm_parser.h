#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "ingest/log_format.h"
#include "model/faults/xid_tracker.h"
#include "model/fields/dcgm_fields.h"

namespace gpuwhy::ingest {

// dcgm-exporter gives the three parts by default, and not the whole.
void add_memory_total(Observation& device, Time time);

// A parser of DCGM's fields, from whichever tool.
class DcgmParser : public LogParser {
 public:
  // In DCGM's unit, or why there is none.
  struct Value {
    double number = 0;
    Absence absence = Absence::None;
  };

  std::vector<std::string> notes() const override;

 protected:
  // `device` is the id of one that the builder has. The first value of a field stays, unless a later one `overrides`
  // it.
  void set_field(const std::string& device, const DcgmField& field, Value value, bool overrides = false);

  // Turns the fields into readings and ends the tick, if there is any device.
  void end_round();

 private:
  using Fields = std::map<int, Value>;

  void add_readings(Observation& device, const Fields& fields);
  void leave_out_pipes_out_of_turn(Observation& device, double engine_activity);
  void add_xid_event(const Entity& gpu, int64_t xid, LogTick& tick);

  std::map<std::string, Fields> fields_;
  struct Turns {
    bool are_taken = false;
    std::array<int, 2> rounds_left{};  // in which a zero from the FP64 or the FP16 pipe is doubted
  };
  std::map<std::string, Turns> turns_;  // by device
  XidTracker xids_;
  bool used_engine_activity_ = false;
  bool has_utilization_ = false;
  bool has_activity_ = false;
};

}  // namespace gpuwhy::ingest
